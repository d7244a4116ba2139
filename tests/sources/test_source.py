import json
import os
import random
from importlib import import_module
from typing import get_args

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mvlib.commands import inputs
from mvlib.engine import ThreadEngine
from mvlib.errors import MvlibError
from mvlib.settings.sources import FormatName, InputSettings, PageSettings
from mvlib.sources import splits
from mvlib.sources.formats import FORMATS
from mvlib.sources.listing import InputFile, find_files
from mvlib.sources.patterns import split_pattern
from mvlib.sources.reader import Reader
from mvlib.sources.records import URL
from mvlib.sources.splits import unpacked_bytes
from mvlib.storage import Location
from mvlib.text.language import LANGUAGE
from tests.blocks import page_table, pages_from_table
from tests.sources.jobs import job_on

ROWS = [{"id": f"p{n}", "text": f"page {n} " + "é" * (n * 7 % 5000)} for n in range(700)]


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def blocks_of(pages):
    return pages.shards.collect(pa.Table.to_pylist)


@pytest.fixture
def tiny_splits(monkeypatch):
    monkeypatch.setattr(splits, "MIN_SPLIT_BYTES", 1000)


@pytest.mark.usefixtures("tiny_splits")
def test_blocks_do_not_depend_on_files_order_or_engine(engine, write, tmp_path):
    rows = random.Random(0).sample(ROWS, len(ROWS)) + ROWS[:9]
    write("in/a.jsonl", json_lines(rows[:400]))
    pq.write_table(pa.Table.from_pylist(rows[400:]), tmp_path / "in/b.parquet", row_group_size=20)
    tags = write("tags.csv", "id,tag\np1,x\np2,y\n")
    job = job_on(engine, tmp_path / "out")
    pages = inputs.read_pages(job, PageSettings(paths=[str(tmp_path / "in")], tags=[str(tags)]))
    tagged = pd.DataFrame(ROWS).assign(tags=[None, ["x"], ["y"], *[None] * (len(ROWS) - 3)])
    assert blocks_of(pages) == blocks_of(pages_from_table(tagged))
    assert (pages.n_pages, pages.n_tagged, job.metrics["records"]) == (700, 2, 709)


@pytest.mark.usefixtures("tiny_splits")
@pytest.mark.parametrize("cores", [1, 3, 17])
def test_a_cut_file_keeps_its_line_numbers(write, tmp_path, cores):
    lines = [f"line {n} " + "é" * (n % 90) if n % 7 else "" for n in range(1, 2000)]
    settings = PageSettings(paths=[str(write("a.txt", "\r\n".join(lines)))], lines=True)
    pages = inputs.read_pages(job_on(ThreadEngine(cores), tmp_path / "out"), settings)
    found = {page["id"]: page["text"] for block in blocks_of(pages) for page in block}
    assert found == {f"a.txt:{n}": line.strip() for n, line in enumerate(lines, 1) if line}
    assert len(pages.origin.splits) == cores


@pytest.mark.usefixtures("tiny_splits")
def test_a_bad_line_deep_in_a_cut_file_is_named(refusal, write):
    file = write("a.jsonl", json_lines(ROWS[:600]) + "{oops\n" + json_lines(ROWS[600:]))
    assert "line 601:" in refusal("ingest", file)


def test_many_small_files_make_few_tasks():
    place = Location.of("page.html")
    files = [InputFile(place, str(n), 20_000, None, False) for n in range(100_000)]
    assert len(splits.plan_splits(ThreadEngine(8), files, InputSettings(paths=[]))) == 16


class FailsOnce(Reader):
    def batches(self, split, stats):
        yield from super().batches(split, stats)
        if not os.path.exists(marker := f"{split[0].file}.failed"):
            os.mkdir(marker)
            raise ConnectionError


@pytest.mark.spark
def test_a_retried_task_counts_its_records_once(spark, write, tmp_path, monkeypatch):
    from mvlib.engine.spark import SparkEngine

    monkeypatch.setattr(inputs, "Reader", FailsOnce)
    file = write("a.jsonl", json_lines(ROWS[:5] + ROWS[:2]) + "oops\n")
    job = job_on(SparkEngine(spark.sparkContext), tmp_path / "out")
    inputs.read_pages(job, PageSettings(paths=[str(file)], skip_bad=1))
    assert os.path.exists(f"{file}.failed")
    assert (job.metrics["records"], job.metrics["pages"]) == (8, 5)
    assert job.metrics["set_aside"] == {"repeated id, same text": 2, "damaged": 1}


def test_bigrams_count_repeats_and_list_skips(mvlib, write):
    file = write("a.jsonl", json_lines([{"id": 1, "text": "a b"}] * 2) + "oops\n")
    result = mvlib("bigrams", file, "--skip-bad", 1)
    assert result.table("bigrams").to_numpy().tolist() == [["a", "b", 2]]
    assert (result.metrics["records"], result.metrics["set_aside"]) == (3, {"damaged": 1})
    assert result.table("rejected")["position"].tolist() == [3]


@pytest.mark.parametrize("order", [1, -1])
def test_the_latest_capture_wins_and_then_the_longest_text(ingest, write, order):
    rows = [
        {"id": "dated", "text": "older and longer", "date": "2024-01-01T12:00:00+09:00"},
        {"id": "dated", "text": "newer", "date": "2024-01-01T05:00:00Z"},
        {"id": "undated", "text": "short", "tags": ["a"]},
        {"id": "undated", "text": "the longer", "tags": ["a", "b"]},
    ]
    file = write("a.jsonl", json_lines(rows[::order]))
    result = ingest(file, "--id-column", "id")
    assert result.texts == {"dated": "newer", "undated": "the longer"}
    assert result.tags["undated"] == ["a", "b"]
    assert len(result.rejected) == 2
    assert len(ingest(file, "--id-column", "none").pages) == 4


def test_a_folder_yields_its_pages_and_lists_other_files(ingest, mvlib, write, tmp_path):
    for name in ("a/index.txt", "b/index.txt", "b/1234", "_SUCCESS", ".git/HEAD"):
        write(f"in/{name}", name)
    image = write("in/logo.png", b"\x89PNG\0")
    mvlib("ingest", tmp_path / "in", out=tmp_path / "in/out")
    result = ingest(tmp_path / "in")
    assert sorted(result.pages) == ["a/index.txt", "b/1234", "b/index.txt"]
    assert [row["source"] for row in result.rejected] == [str(image)]
    assert len(ingest(tmp_path / "in/a", tmp_path / "in/b/index.txt").pages) == 2


def test_globs_and_uris_find_each_file_once(write, tmp_path):
    for name in ("a.csv", "x/b.csv", "x/y/c.csv", "x/d.txt", "e [1].csv"):
        write(name, "")

    def labels(*paths):
        return [file.label for file in find_files([path.format(tmp_path) for path in paths])]

    assert labels("{}/x/**/*.csv") == ["b.csv", "y/c.csv"]
    assert labels("{}/?.csv", "file://{}/a.csv") == ["a.csv"]
    assert labels("file://{}/x/*.txt") == ["d.txt"]
    assert labels("{}/e [1].csv") == ["e [1].csv"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("pagse.csv", "Did you mean"),
        ("*.json", "holds book.xlsx, cut.parquet"),
        ("pages.csv", "Its columns are: 'a', 'b'"),
        ("book.xlsx", "no workbook that can be opened"),
        ("cut.parquet", "Cannot read"),
    ],
)
def test_unusable_input_is_explained_before_an_engine_starts(write, tmp_path, path, expected):
    write("pages.csv", "a;b\n1;2\n")
    write("book.xlsx", b"PK\3\4")
    write("cut.parquet", b"PAR1 and no more")
    job = job_on(None, tmp_path / "out")
    with pytest.raises(MvlibError, match=expected):
        inputs.read_pages(job, PageSettings(paths=[str(tmp_path / path)]))
    assert job.engine is None


def test_input_without_pages_is_an_error(refusal, write):
    assert "holds no pages" in refusal("ingest", write("a.csv", "id,text\n"))


def test_a_table_in_memory_keeps_its_rows_and_requested_columns():
    table = pa.table({"Body": ["b", None], "labels": [["x", "y"], []], "v": [[1.0], [2.0]]})
    assert page_table(table, columns=["v"]).drop_columns([URL, LANGUAGE]).to_pydict() == {
        "id": ["0", "1"],
        "text": ["b", ""],
        "tags": [None, None],
        "label": [None, None],
        "labels": [["x", "y"], None],
        "v": [[1.0], [2.0]],
    }


def test_dated_rows_that_share_a_named_id_are_warned_of(ingest, write):
    file = write("a.csv", "id,text,date\n1,pears,2020-01-01\n1,cars,2021-01-01\n")
    result = ingest(file, "--id-column", "id")
    assert result.texts == {"1": "cars"}
    assert "--id-column none" in " ".join(result.summary.split())


def test_only_real_bookkeeping_is_passed_over(ingest, write, tmp_path):
    for name in ("_metadata_guide.md", "_started_here.txt", "_metadata", "_started_12"):
        write(f"in/{name}", "text")
    assert sorted(ingest(tmp_path / "in").pages) == ["_metadata_guide.md", "_started_here.txt"]


@pytest.mark.parametrize("name", ["metadata.json", "link.txt"])
def test_a_stray_file_in_a_folder_is_named_and_can_be_skipped(ingest, refusal, write, name):
    stray = write("in/a.txt", "text").with_name(name)
    if name == "link.txt":
        stray.symlink_to("nowhere")
    else:
        stray.write_text('{"version": 1}')
    assert name in refusal("ingest", stray.parent)
    result = ingest(stray.parent, "--skip-bad", 1)
    assert [row["source"] for row in result.rejected] == [str(stray)]


def test_only_ingest_may_replace_the_result_that_it_reads(ingest, mvlib, write):
    folder = ingest(write("a.csv", "text\na b\n")).folder
    job = job_on(None, folder, overwrite=True)
    with pytest.raises(MvlibError, match="holds the input"):
        inputs.read_pages(job, PageSettings(paths=[str(folder)]))
    assert mvlib("ingest", folder, "--overwrite", out=folder).metrics["pages"] == 1


def test_a_wildcard_may_be_the_first_step_of_an_absolute_path():
    assert split_pattern("/data*/pages.csv") == ("/", "data*/pages.csv")


@pytest.mark.parametrize("fault", ["cut", "no text"])
def test_a_large_bad_parquet_file_is_one_skip(ingest, write, monkeypatch, fault):
    monkeypatch.setattr(splits, "MIN_SPLIT_BYTES", 1000)
    file = write("in/a.csv", "id,text\n1,one").with_name("b.parquet")
    pq.write_table(pa.table({"text" if fault == "cut" else "size": range(50_000)}), file)
    if fault == "cut":
        file.write_bytes(file.read_bytes()[:-9])
    assert len(ingest(file.parent, "--skip-bad", 1).rejected) == 1


def test_links_lead_to_each_file_once(ingest, write, tmp_path):
    write("in/sub/a.csv", "text\none")
    write("elsewhere/b.csv", "text\ntwo")
    write("above.csv", "text\nnot asked for")
    links = {
        "latest": "sub",
        "sub/up": "..",
        "sub/again": "..",
        "top": "..",
        "more": "../elsewhere",
    }
    for name, target in (links | {"a.csv": "sub/a.csv"}).items():
        (tmp_path / "in" / name).symlink_to(target)
    assert ingest(tmp_path / "in").texts == {"sub/a.csv:2": "one", "more/b.csv:2": "two"}


def test_folders_may_be_labels(ingest, write, tmp_path):
    for name in "bees/1", "bees/2.txt", "cars/3.html", "cars_$folder$":
        write(f"in/{name}", "words")
    pages = ingest(tmp_path / "in", "--label-column", "folder").pages
    assert [page["label"] for page in pages.values()] == ["bees", "bees", "cars"]


def test_a_named_column_that_no_input_has_is_refused(refusal, write):
    assert "no column named 'kind'" in refusal(
        "ingest", write("a.csv", "text\na"), "--label-column", "kind"
    )
    assert "a column named 'kind'" in refusal(
        "ingest", write("a.txt", "a"), "--label-column", "kind"
    )


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.jsonl.gz", "a.parquet"])
def test_the_engine_is_chosen_by_the_unpacked_size(tmp_path, name):
    table = pa.table({"text": ["some words " * 1000] * 3000})
    if name == "a.parquet":
        pq.write_table(table, tmp_path / name)
    else:
        with pa.output_stream(tmp_path / name) as file:
            file.write(json_lines(table.to_pylist()).encode())
    (file,) = find_files([str(tmp_path / name)])
    assert 100 * file.size < unpacked_bytes([file]) == pytest.approx(33e6, rel=0.05)


def test_each_format_has_a_reader_and_can_be_named():
    assert set(FORMATS) == set(get_args(FormatName))
    assert all(callable(import_module(f"mvlib.sources.formats.{name}").read) for name in FORMATS)
