"""Spreadsheets, and Hugging Face's data sets."""

import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

CLASSES = {"_type": "ClassLabel", "names": ["pears", "cars"]}
DATA_SET = pa.table({"text": ["a", "b", "c"], "label": [1, 0, -1]}).replace_schema_metadata(
    {"huggingface": json.dumps({"info": {"features": {"label": CLASSES}}})}
)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_workbook_gives_the_pages_of_its_csv(ingest, tmp_path, suffix):
    rows = pd.DataFrame(
        {"ID": [7, 8, 9], "Text": ['Café, "two"', "第二", "3.5"], "Tags": ["a, b c", None, "d"]}
    )
    rows.to_excel(tmp_path / f"a.{suffix}", index=False)
    rows.to_csv(tmp_path / "a.csv", index=False)
    assert ingest(tmp_path / f"a.{suffix}").pages == ingest(tmp_path / "a.csv").pages


def test_every_sheet_of_pages_is_read_and_the_others_are_listed(ingest, tmp_path):
    file = workbook(
        tmp_path / "a.xlsx",
        totals=[["month", "count"], ["May", 2]],
        May=[
            [],
            ["Reviews"],
            [],
            [None, "stars", "review"],
            [None, 5, "two\nlines"],
            [None, 1, "b"],
        ],
        June=[["review"], ["c"]],
        hidden=[["review"], ["d"]],
        blank=[],
    )
    result = ingest(file)
    assert result.texts == {"a.xlsx:5": "two\nlines", "a.xlsx:6": "b", "a.xlsx:June:2": "c"}
    assert [row["reason"].split(": ")[1] for row in result.rejected] == ["totals", "hidden"]


def test_a_workbook_without_pages_is_a_mistake_only_if_it_was_named(ingest, refusal, write):
    file = workbook(write("in/a.txt", "text").with_name("b.xlsx"), sums=[["a", "b"], [1, 2]])
    assert "Its columns are: 'a', 'b'" in refusal("ingest", file)
    assert [row["source"] for row in ingest(file.parent).rejected] == [str(file)]


def test_a_codebook_is_not_taken_for_the_answers(refusal, tmp_path):
    answers = [["What did you think?"], *[["It was a good day for all of us"]] * 20]
    file = workbook(
        tmp_path / "a.xlsx", answers=answers, codes=[["Field", "Description"], [1, "a"]]
    )
    for path in file, tmp_path:
        assert "'What did you think?'. Name it with --text-column" in refusal("ingest", path)


def test_a_note_beside_the_table_is_no_fault(ingest, tmp_path):
    file = workbook(tmp_path / "a.xlsx", a=[["id", "text"], [1, "a"], [2, "b", None, "check this"]])
    assert ingest(file).texts == {"1": "a", "2": "b"}


def labels(result):
    return {page["text"]: page["label"] for page in result.pages.values()}


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_saved_data_set_is_read_without_its_bookkeeping(ingest, write, writer):
    folder = write("set/state.json", '{"_data_files": []}').parent
    write("set/dataset_info.json", '{"description": "About it"}')
    for name in "data-00000-of-00001", "cache-0f3a":
        with writer(str(folder / f"{name}.arrow"), DATA_SET.schema) as file:
            file.write_table(DATA_SET)
    result = ingest(folder)
    assert (len(result.pages), labels(result)) == (3, {"a": "cars", "b": "pears", "c": None})


def test_class_numbers_in_parquet_become_names(ingest, tmp_path):
    pq.write_table(DATA_SET, tmp_path / "a.parquet")
    assert labels(ingest(tmp_path / "a.parquet")) == {"a": "cars", "b": "pears", "c": None}
