"""Columns that --keep carries to the result."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MOMENTS = [datetime(2024, 5, 6, 7, 8, 9, 123456, UTC), datetime(9999, 12, 31, tzinfo=UTC)]


@pytest.fixture
def two_files(tmp_path):
    def write(first, second):
        (tmp_path / "in").mkdir()
        for id, cells in ("a", first), ("b", second):
            table = pa.table({"id": [id], "text": [id], "n": cells})
            pq.write_table(table, tmp_path / f"in/{id}.parquet")
        return tmp_path / "in"

    return write


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([1234567890123456789]), pa.array([0.5])),
        (pa.array([2**63 + 5], pa.uint64()), pa.array([-1])),
    ],
)
def test_numbers_that_no_one_type_holds_are_refused(refusal, two_files, first, second):
    assert "The column 'n' is" in refusal("ingest", two_files(first, second), "--keep", "n")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([12]), pa.array([0.5])),
        (pa.array([2**62], pa.uint64()), pa.array([-1], pa.int8())),
        (pa.array([Decimal("0.12345678901234567890123")]), pa.array([0.5])),
    ],
)
def test_numbers_of_different_types_keep_their_values(ingest, two_files, first, second):
    pages = ingest(two_files(first, second), "--keep", "n").pages
    assert [Decimal(pages[id]["n"]) for id in "ab"] == [first[0].as_py(), second[0].as_py()]


def test_json_numbers_keep_their_digits_beside_fractions(ingest, write):
    file = write("a.jsonl", '{"text": "a", "n": 1234567890123456789}\n{"text": "b", "n": 0.5}')
    found = {Decimal(page["n"]) for page in ingest(file, "--keep", "n").pages.values()}
    assert found == {1234567890123456789, 0.5}


@pytest.fixture
def int96(ingest, tmp_path):
    table = pa.table({"id": ["a", "b"], "text": ["a", "b"], "until": MOMENTS})
    pq.write_table(
        table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    return ingest(tmp_path / "a.parquet", "--keep", "until")


def test_sparks_timestamps_keep_their_dates(int96):
    assert [int96.pages[id]["until"] for id in "ab"] == MOMENTS


@pytest.mark.spark
def test_spark_reads_the_timestamps_that_were_kept(int96, spark):
    pages = spark.read.parquet(str(int96.folder / "pages")).orderBy("id")
    found = [row[0] for row in pages.selectExpr("unix_seconds(until)").collect()]
    assert found == [int(moment.timestamp()) for moment in MOMENTS]


def test_a_kept_column_whose_name_is_taken_gets_a_stated_one(mvlib, write):
    rows = (f"{n},http://a/{n},{'pears plums' if n % 2 else 'cars vans'} {n}" for n in range(20))
    file = write("a.csv", "\n".join(["id,url,text", *rows]))
    result = mvlib("cluster", file, "-k", 2, "--id-column", "url", "--keep", "id")
    found = result.table("assignments")
    assert found.id.tolist() == ("http://a/" + found.input_id).tolist()


def test_columns_of_one_name_are_all_read_or_refused(ingest, refusal, write):
    file = write("a.csv", "id,comment,comment,tags,tags,x,x\n1,first,second,a,b,y,z")
    result = ingest(file)
    assert (result.texts, result.tags) == ({"1": "first\nsecond"}, {"1": ["a", "b"]})
    assert "Rename all but one" in refusal("ingest", file, "--keep", "x")


def test_an_exact_name_picks_its_column_among_like_ones(ingest, write):
    file = write("a.csv", "Q1,Q1.1,Date,date,Label,label\nfirst,second,a,b,c,d")
    flags = "--text-column", "Q1", "--label-column", "label", "--keep", "Q1.1", "date"
    (page,) = ingest(file, *flags).pages.values()
    assert [page[name] for name in ("text", "Q1.1", "date", "label")] == [
        "first",
        "second",
        "b",
        "d",
    ]


def test_tags_in_columns_of_one_name_are_parsed_apart(ingest, write):
    file = write("a.csv", "id,text,tags,tags\n1,a,\"['a', 'b']\",['c']\n2,b,NA,NA")
    assert ingest(file).tags == {"1": ["a", "b", "c"], "2": None}
