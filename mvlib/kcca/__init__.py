"""Nyström kernel CCA with incomplete views, after Trivedi, Rai, Daumé III and DuVall."""
