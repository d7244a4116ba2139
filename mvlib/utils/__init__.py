"""Helpers for arrays, Arrow and numba, which know nothing of pages or models."""
