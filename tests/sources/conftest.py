import pyarrow.parquet as pq
import pytest


@pytest.fixture
def write(tmp_path):
    """Write a file of text or bytes, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def ingest(mvlib):
    """Run `ingest`, check that its counts add up, and add `pages` by id and `rejected`."""

    def run(*arguments):
        result = mvlib("ingest", *arguments)
        pages = pq.read_table(result.folder / "pages").to_pylist()
        result.pages = {page["id"]: page for page in pages}
        result.texts = {page["id"]: page["text"] for page in pages}
        result.tags = {page["id"]: page["tags"] for page in pages}
        result.rejected = pq.read_table(result.folder / "rejected").to_pylist()
        assert len(pages) == len(result.pages)
        assert result.metrics["records"] == len(pages) + sum(result.metrics["set_aside"].values())
        return result

    return run
