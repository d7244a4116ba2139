import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mvlib.commands.inputs import read_pages
from mvlib.engine import ThreadEngine
from mvlib.settings.sources import PageSettings
from mvlib.sources.columns import ColumnRoles
from tests.blocks import page_table
from tests.sources.jobs import job_on

LONG = "the real body of the page, which is far longer than its title"


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("header", "used", "text"),
    [
        ("Title,Body Text,Size", ["Title", "Body Text"], "a\nb"),
        ("Subject,Question,Answer", ["Subject", "Question", "Answer"], "a\nb\nc"),
        ("title,description,review", ["title", "review"], "a\nc"),
        ("title,author,year", ["title"], "a"),
    ],
)
def test_the_columns_that_were_used_are_named(ingest, write, header, used, text):
    result = ingest(write("a.csv", f"{header},URL,Keywords\na,b,c,u,x\n"))
    assert result.texts == {"u": text}
    assert result.metrics["columns"] == {"text": used, "id": ["URL"], "tags": ["Keywords"]}
    assert f"text: {', '.join(used)}; id: URL; tags: Keywords" in result.summary


def test_bigrams_name_their_text_column(mvlib, write):
    result = mvlib("bigrams", write("a.csv", "Body,note\na b,c d\n"))
    assert result.metrics["columns"] == {"text": ["Body"]}


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.json"])
def test_a_title_does_not_hide_a_body_with_an_unusual_name(ingest, refusal, tmp_path, name):
    file = tmp_path / name
    getattr(pd.DataFrame({"title": ["Head"], "story": [LONG]}), f"to_{file.suffix[1:]}")(file)
    assert "--text-column 'title' 'story'" in refusal("ingest", file)
    assert list(ingest(file, "--text-column", "title").texts.values()) == ["Head"]


def test_one_odd_record_does_not_change_the_others(ingest, write):
    rows = json_lines(
        {"text": ["one", None, "two"], "meta": {"url": "a", "n": 1}, "tags": [{"name": "x"}]},
        {"text": "three", "meta": {"url": "b", "n": "?"}, "tags": ["y"]},
        {"text": ["four"], "meta": "none", "tags": "z, w"},
    )
    result = ingest(write("a.jsonl", rows), "--id-column", "meta.url")
    assert result.texts == {"a": "one\ntwo", "b": "three", "a.jsonl:3": "four"}
    assert result.tags == {"a": ["x"], "b": ["y"], "a.jsonl:3": ["z", "w"]}


def test_missing_values_in_json_are_left_out(ingest, write):
    rows = json_lines({"id": 2**60 + 1, "text": ["a", None, "b"]}, {"id": np.nan, "text": ["c"]})
    assert ingest(write("a.jsonl", rows)).texts == {str(2**60 + 1): "a\nb", "a.jsonl:2": "c"}


def test_missing_values_in_a_frame_are_left_out():
    frame = pd.DataFrame({"id": [1, np.nan], "text": ["a", "b"], "tags": [[np.nan], ["x", np.nan]]})
    pages = page_table(frame).to_pydict()
    assert (pages["id"], pages["tags"]) == (["1", "row:1"], [None, ["x"]])
    assert page_table(frame[:1])["tags"].to_pylist() == [None]


def test_an_empty_record_can_be_kept(ingest, write):
    file = write("a.jsonl", json_lines({"id": 1, "text": "a", "meta": {}}))
    assert ingest(file, "--keep", "meta").pages["1"]["meta"] == "{}"


@pytest.fixture
def read(tmp_path):
    def read(path, *columns, **options):
        job = job_on(ThreadEngine(), tmp_path / "out")
        pages = read_pages(job, PageSettings(paths=[str(path)]), *columns, **options)
        assert not job.report.warnings
        return pa.concat_tables(pages.shards.collect(pa.table)).sort_by("id").to_pydict()

    return read


def test_optional_columns_are_null_where_the_input_lacks_them(read, write):
    file = write("a.csv", "text,anchor\na,b\n")
    in_memory = page_table(pd.read_csv(file), optional_columns=["anchor", "gone"]).to_pydict()
    for pages in (read(file, roles=ColumnRoles(optional=("anchor", "gone"))), in_memory):
        assert (pages["anchor"], pages["gone"]) == (["b"], [None])


def test_vectors_need_no_text_and_may_be_printed(read, write, tmp_path):
    vectors = [[0.1, -2.0], [1e-3, 4.0], [5.0, 6.0], None]
    pq.write_table(pa.table({"id": [1, 2, 3, 4], "emb": vectors}), tmp_path / "a.parquet")
    printed = 'id,emb\n1,"[0.1, -2]"\n2,"[ 1.e-03\n 4.]"\n3,"[np.float64(5.0), 6]"\n4,\n'
    for file in (tmp_path / "a.parquet", write("a.csv", printed)):
        assert read(file, ["emb"])["emb"] == vectors


def test_a_lone_one_of_several_labels_is_the_label(ingest, write):
    pages = ingest(write("a.csv", "id,text,categories\n1,a,news\n2,b,news;sport\n3,c,\n")).pages
    assert [pages[id]["label"] for id in "123"] == ["news", None, None]


@pytest.mark.parametrize("columns", ['["id", "text"]', '[{"name": "id"}, {"name": "text"}]'])
def test_records_beside_a_list_of_their_columns_stay_records(ingest, write, columns):
    records = '[{"id": 1, "text": "one"}, {"id": 2, "text": "two"}]'
    file = write("a.json", f'{{"columns": {columns}, "data": {records}}}')
    assert ingest(file).texts == {"1": "one", "2": "two"}


@pytest.mark.parametrize(("column", "form"), [("label", '"{}"'), ("labels", '["{}"]')])
def test_a_label_is_one_however_its_accents_are_typed(ingest, write, column, form):
    cells = (form.format(label) for label in ("caf\u00e9", "cafe\u0301"))
    file = write("a.jsonl", "\n".join(f'{{"text": "a", "{column}": {cell}}}' for cell in cells))
    assert {page["label"] for page in ingest(file).pages.values()} == {"caf\u00e9"}
