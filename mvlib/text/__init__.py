"""Tokenisation, and counts of words, bigrams and terms."""
