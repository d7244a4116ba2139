"""Delta, Iceberg and Hudi folders, with logs written out by hand from their specifications."""

import json

import pandas as pd
import pytest

FILES = ["part=x/a.parquet", "part=x/b.parquet", "part=y/c.parquet"]
WAYS_IN = ["", "part=x", "part=x/a.parquet", "**/*.parquet", "..", "../link"]


@pytest.fixture
def table(tmp_path):
    root = tmp_path / "lake" / "table"
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"id": [name], "text": ["words"]}).to_parquet(root / name)
    (root.parent / "link").symlink_to(root / "part=x")
    return root


def write_delta(root, *commits):
    (root / "_delta_log").mkdir()
    for version, actions in enumerate(commits):
        (root / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def write_iceberg(root, *operations):
    snapshots = [
        {"snapshot-id": n + 1, "summary": {"operation": operation}}
        | ({"parent-snapshot-id": n} if n else {})
        for n, operation in enumerate(operations)
    ]
    (root / "metadata").mkdir()
    metadata = {"snapshots": snapshots, "current-snapshot-id": len(snapshots)}
    (root / "metadata/v2.metadata.json").write_text(json.dumps(metadata))


def write_hudi(root):
    (root / ".hoodie").mkdir()
    (root / ".hoodie/hoodie.properties").write_text("hoodie.table.name=table")


def add(name, **more):
    return {"add": {"path": name, **more}}


CHANGED = {
    "removed file": lambda root: write_delta(
        root, map(add, FILES), [{"remove": {"path": FILES[0]}}]
    ),
    "deletion vector": lambda root: write_delta(
        root, [add(FILES[0], deletionVector={"offset": 1})]
    ),
    "overwritten": lambda root: write_iceberg(root, "append", "overwrite"),
    "hudi": write_hudi,
}


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("kind", CHANGED)
def test_a_table_that_may_hold_deleted_rows_is_refused_by_any_path(refusal, table, kind, way_in):
    CHANGED[kind](table)
    assert "may hold deleted rows" in refusal("ingest", table / way_in)


def test_a_delta_table_that_only_grew_gives_its_committed_rows(ingest, table):
    write_delta(table, [add(FILES[0])], [add(FILES[2])])
    assert sorted(ingest(table).pages) == [FILES[0], FILES[2]]
    assert list(ingest(table / "part=x").pages) == [FILES[0]]


def test_a_delta_log_that_has_been_cleaned_up_proves_nothing(refusal, table):
    write_delta(table, [add(FILES[0])], [add(FILES[1])])
    (table / f"_delta_log/{0:020}.json").unlink()
    assert "may hold deleted rows" in refusal("ingest", table)


def test_an_iceberg_table_that_only_grew_is_read(ingest, table):
    write_iceberg(table, "append", "append")
    assert sorted(ingest(table).pages) == FILES
