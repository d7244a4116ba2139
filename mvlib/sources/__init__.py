"""Readers that turn users' files into blocks of pages, streams of text or blocks of counts."""
