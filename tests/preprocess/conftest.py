import pytest

from mvlib.preprocess import corpus


@pytest.fixture
def _copies_count_once(monkeypatch):
    """However few the pages."""
    monkeypatch.setattr(corpus, "FEW_PAGES", 0)
