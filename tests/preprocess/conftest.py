import pytest

from mvlib.preprocess import chain


@pytest.fixture
def _copies_count_once(monkeypatch):
    """However few the pages."""
    monkeypatch.setattr(chain, "FEW_PAGES", 0)
