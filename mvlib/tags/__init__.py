"""Predicting tags, choosing pages to tag, and scoring tags: section 7 of the KCCA paper."""
