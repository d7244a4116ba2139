import bz2
import csv
import gzip
import io
import json
import lzma
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mvlib.sources import streams
from mvlib.sources.formats import context
from mvlib.sources.formats import json as json_format
from mvlib.sources.streams import zstd

TEXTS = {"1": "Café “au” lait, s’il vous plaît", "2": "two\nlines", "3": "Müller; größer"}
ROWS = [{"id": id, "text": text} for id, text in TEXTS.items()]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def sheet(above=(), below=(), **dialect):
    return as_csv([*above, ["ID", "Text "], *TEXTS.items(), *below], **dialect)


SAVED = {
    "plain.csv": sheet(),
    "semicolons.csv": sheet(delimiter=";"),
    "hinted.csv": "sep=;\r\n" + sheet(delimiter=";"),
    "tabs.tsv": sheet(delimiter="\t"),
    "marked.CSV": sheet().encode("utf-8-sig"),
    "windows.csv": sheet().encode("cp1252"),
    "unicode.txt": sheet(delimiter="\t").encode("utf-16"),
    "old_mac.csv": sheet(lineterminator="\n").replace("\n", "\r"),
    "titled.csv": sheet(above=[["Notes"], [], ["Exported", "today"], ["", ""]]),
    "padded.csv": sheet(below=[[], ["", ""], ["  "]]),
    "joined.csv": sheet(below=[["ID", "Text "]]),
    "lines.jsonl": JSON_LINES,
    "lines.json": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.json": json.dumps(ROWS, indent=4).encode("utf-16"),
    "array.json": json.dumps(ROWS),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "api.json": json.dumps({"title": "Export", "items": ROWS}, indent=2),
    "status.json": json.dumps({"message": "success", "articles": ROWS}),
    "feed.json": json.dumps({"title": "Feed", "description": "About", "entries": ROWS}),
    "deep.json": json.dumps({"response": {"docs": ROWS}}),
    "spaced.csv": sheet(quoting=csv.QUOTE_ALL).replace('"\r\n', '" \r\n'),
    "keyed.json": json.dumps({id: {"text": text} for id, text in TEXTS.items()}),
    "frame.json": pd.DataFrame(ROWS).to_json(),
    "split.json": pd.DataFrame(ROWS).to_json(orient="split"),
    "part-00000": JSON_LINES,
    "lines.jsonl.gz": b"".join(
        gzip.compress(line) for line in JSON_LINES.encode().splitlines(True)
    ),
    "unpacked.jsonl.gz": JSON_LINES,
    "lines.jsonl.zst": pa.compress(JSON_LINES.encode(), "zstd", asbytes=True),
    "sheet.csv.xz": lzma.compress(sheet().encode()),
    "sheet.csv.bz2": bz2.compress(sheet().encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(ingest, write, name):
    assert ingest(write(name, SAVED[name])).texts == TEXTS


@pytest.mark.parametrize("separator", ",;\t")
def test_quotes_line_breaks_and_backslashes_survive(ingest, write, separator):
    pieces = ["a", '"', '""', "\\", '\\"', "\n", ",", ";", "\t", " ", "é", "text"]
    draw = random.Random(0)
    texts = {str(n): "x" + "".join(draw.choices(pieces, k=8)) for n in range(300)}
    content = as_csv([["id", "text"], *texts.items()], delimiter=separator)
    assert ingest(write("awkward.csv", content)).texts == texts


def test_a_long_table_keeps_its_cells_and_line_numbers(ingest, write):
    rows = [["", f"text\n{n}", "x,y" if n % 2 else ""] for n in range(3000)]
    result = ingest(write("a.csv", as_csv([["id", "text", "tags"], *rows])))
    assert result.texts == {f"a.csv:{2 + 2 * n}": f"text\n{n}" for n in range(3000)}
    assert (result.tags["a.csv:5998"], result.tags["a.csv:6000"]) == (None, ["x", "y"])


def test_quotes_in_unquoted_tsv_are_text(ingest, write):
    file = write("raw.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"never closed\n3\t5" disk\n4\tend\n')
    texts = ingest(file).texts
    assert (texts["1"], texts["4"]) == ('"Hi" she said', "end")
    assert len(texts) == 4


def test_two_stray_quotes_in_tsv_do_not_swallow_the_rows_between(ingest, write):
    file = write("raw.tsv", 'id\ttext\n1\t"Starts\n2\tmiddle\n3\tends 5"\n4\tlast\n')
    assert ingest(file).texts == {"1": '"Starts', "2": "middle", "3": 'ends 5"', "4": "last"}


@pytest.mark.parametrize(
    "rows",
    [
        "1,post\n2,post\n3,comment\n4,post",
        "1,post\n,\n3,comment\n4,post",
        "1,post\ntitle,comment\n4,post",
    ],
)
def test_a_value_that_is_also_a_column_name_is_not_taken_for_the_header(refusal, write, rows):
    file = write("kinds.csv", f"a,b\n{rows}\n")
    assert "no text column. Its columns are: 'a', 'b'" in refusal("ingest", file)


def test_lines_above_the_header_are_accounted_for(ingest, write):
    result = ingest(write("titled.csv", SAVED["titled.csv"]))
    assert result.metrics["set_aside"] == {"title above the header": 1, "row above the header": 1}
    assert [row["position"] for row in result.rejected] == [3]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "one.csv",
            'comment\nGreat, really\n"Bad, sadly"\nOK\n',
            ["Great, really", "Bad, sadly", "OK"],
        ),
        ("note.txt", "Note\tbuy milk\nand eggs", ["Note\tbuy milk\nand eggs"]),
        ("page.json", '{"text": "Page", "comments": [{"text": "Nice"}]}', ["Page"]),
    ],
)
def test_text_is_not_mistaken_for_structure(ingest, write, name, content, texts):
    assert sorted(ingest(write(name, content)).texts.values()) == sorted(texts)


@pytest.mark.parametrize(
    ("name", "content", "line", "kept"),
    [
        ("long.csv", 'id,text\n1,"a\nb"\n2,x,y\n3,c\n', 4, "13"),
        ("short.csv", "id,text\n1,a\n2\n3,c\n", 3, "13"),
        ("open.csv", 'id,text\n1,a\n2,"b\n3,c\n', 3, "13"),
        ("cut.jsonl", '{"id":1,"text":"a"}\n\n{"id":2,"te\n{"id":3,"text":"c"}\n', 3, "13"),
        ("first.jsonl", 'oops\n{"id":1,"text":"a"}\n{"id":3,"text":"c"}\n', 1, "13"),
        ("number.jsonl", '{"id":1,"text":"a"}\n7\n{"id":3,"text":"c"}\n', 2, "13"),
        ("cut.json", '[\n{"id":1,"text":"a"},\n{"id":2,', 3, "1"),
        ("unclosed.json", '[\n{"id":1,"text":"a"}', 2, "1"),
    ],
)
def test_a_bad_row_stops_the_run_unless_skipped(ingest, refusal, write, name, content, line, kept):
    file = write(name, content)
    assert f"{file}, line {line}:" in refusal("ingest", file)
    result = ingest(file, "--skip-bad", 1)
    assert sorted(result.pages) == list(kept)
    assert [(row["source"], row["position"]) for row in result.rejected] == [(str(file), line)]


@pytest.mark.parametrize("name", ["lines.jsonl.gz", "lines.jsonl.zst", "sheet.csv.bz2"])
def test_a_cut_compressed_file_is_named(refusal, write, name):
    assert name in refusal("ingest", write(name, SAVED[name][:-5]))


@pytest.mark.parametrize(
    ("name", "head", "line"), [("a.jsonl", "", '{{"text": "{}"}}\n'), ("a.csv", "text\n", "{}\n")]
)
def test_the_records_before_a_cut_are_kept(ingest, write, monkeypatch, name, head, line):
    monkeypatch.setattr(context, "ENCODING_SAMPLE_BYTES", 100)
    whole = head + "".join(line.format(f"{n:0100}") for n in range(30_000))
    result = ingest(write(f"{name}.gz", gzip.compress(whole.encode())[:-99]), "--skip-bad", 1)
    assert 25_000 < len(result.texts) < 30_000


@pytest.mark.parametrize("n_before", [3, 500])
def test_an_endless_line_is_named(refusal, ingest, write, monkeypatch, n_before):
    monkeypatch.setattr(streams, "MAX_RECORD_CHARACTERS", 1000)
    monkeypatch.setattr(context, "PIECE_CHARACTERS", 100)
    file = write("a.jsonl", '{"text": "a"}\n' * n_before + "x" * 2000)
    assert f"line {n_before + 1}:" in refusal("ingest", file)
    assert len(ingest(file, "--skip-bad", 1).texts) == n_before


def test_bytes_that_do_not_fit_the_encoding_are_shown(refusal, write):
    file = write("mixed.csv", sheet().encode() + b"4,caf\xe9 noir\n")
    message = refusal("ingest", file, "--encoding", "utf-8")
    assert "caf\\xe9" in message
    assert "--encoding" in message


def test_the_summary_names_the_encoding(mvlib, write):
    result = mvlib("ingest", file := write("a.csv", sheet().encode("cp1252")))
    assert f"Windows-1252 (first in {file})" in result.summary


def test_an_array_streams_across_chunks(ingest, write, monkeypatch):
    monkeypatch.setattr(json_format, "CHUNK_CHARACTERS", 7)
    assert ingest(write("array.json", json.dumps(ROWS, indent=1))).texts == TEXTS


def test_usual_columns_are_found_in_any_case(ingest, write):
    file = write("a.csv", 'URL,Title,Content,Keywords,Category\nu,Head,Body,"X, y z",news\n')
    expected = {"text": "Head\nBody", "tags": ["x", "y z"], "label": "news", "labels": ["news"]}
    assert ingest(file).pages == {"u": {"id": "u", "url": "u", "language": "en"} | expected}


def test_flags_name_other_columns(ingest, write):
    row = {"id": 1, "meta": {"key": "k"}, "q": "Why?", "a": "So.", "about": ["X"], "kind": 3}
    flags = "--id-column meta.key --text-column q a --tags-column about --label-column kind"
    (page,) = ingest(write("a.jsonl", json.dumps(row)), *flags.split()).pages.values()
    assert list(page.values()) == ["k", "Why?\nSo.", ["x"], "3", ["3"], None, "en"]


@pytest.mark.parametrize("flag", ["--text-column", "--id-column", "--tags-column", "--keep"])
@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl"])
def test_a_mistyped_column_is_an_error(refusal, write, name, flag):
    assert "'txet'" in refusal("ingest", write(name, SAVED[name]), flag, "txet")


def test_json_records_may_differ_in_keys_and_types(ingest, write):
    rows = [
        {"id": 1},
        {"id": "b", "content": "cut \ud83d", "tags": "x|y"},
        {"id": 2**70, "text": "one\ntwo", "tags": ["Z"]},
        {"id": 4.0, "text": 12, "tags": None},
    ]
    result = ingest(write("a.jsonl", "\n".join(map(json.dumps, rows))))
    assert result.texts == {"1": "", "b": "cut ?", str(2**70): "one\ntwo", "4": "12"}
    assert result.tags == {"1": None, "b": ["x", "y"], str(2**70): ["z"], "4": None}


@pytest.mark.parametrize(
    ("odd", "page"),
    [
        ('{"id": "2024-01-01", "text": "a\\u00e9\ufeff"}', ("2024-01-01", "aé\ufeff", None)),
        ('{"id": 12345678901234567890123, "text": "a"}', ("12345678901234567890123", "a", None)),
        ('{"id": "odd", "Content": "a", "tags": "x|y"}', ("odd", "a", ["x", "y"])),
        ('{"id": "odd", "text": "a \\udc00"}', ("odd", "a ?", None)),
        ('{"id": "odd", "text": NaN, "tags": [null]}', ("odd", "", None)),
        ('{"id": "odd", "text": "a\tb", "text": "c\td"}', ("odd", "c\td", None)),
        ('{"text": "a"}', ("a.jsonl:51", "a", None)),
        ('"a"', ("a.jsonl:51", "a", None)),
    ],
)
def test_an_odd_record_among_uniform_ones_is_read_as_typed(ingest, write, monkeypatch, odd, page):
    monkeypatch.setattr(context, "PIECE_CHARACTERS", 100)
    days = [str(day) for day in pd.date_range("2020-01-01", periods=60).date]
    lines = [json.dumps({"id": day, "text": day, "tags": ["T"]}) for day in days]
    result = ingest(write("a.jsonl", "\n".join([*lines[:49], "", odd, *lines[49:]])))
    found = {(id, result.texts[id], *(tags or [])) for id, tags in result.tags.items()}
    assert found == {(day, day, "t") for day in days} | {(*page[:2], *(page[2] or []))}


@pytest.mark.parametrize("bad", ['{"text": "a"} {"text": "b"}', '{"text": }', "null"])
def test_a_bad_line_among_uniform_ones_is_named(refusal, write, monkeypatch, bad):
    monkeypatch.setattr(context, "PIECE_CHARACTERS", 100)
    good = '{"text": "a"}\n' * 40
    assert "line 41" in refusal("ingest", write("a.jsonl", f"{good}{bad}\n{good}"))


def test_kept_columns_share_one_type_across_formats(ingest, write, tmp_path):
    table = pa.table({"id": ["a", "b"], "text": ["x", None], "year": [1, 2], "lang": ["en", "de"]})
    pq.write_to_dataset(table, tmp_path / "hive", partition_cols=["lang"])
    other = write("c.csv", "id,text,Year\nc,z,007\n")
    pages = ingest(tmp_path / "hive", other, "--keep", "year,lang").pages
    found = {id: (page["text"], page["year"], page["lang"]) for id, page in pages.items()}
    assert found == {"a": ("x", "1", "en"), "b": ("", "2", "de"), "c": ("z", "007", None)}


def test_a_result_reads_back_unchanged(ingest, write):
    first = ingest(write("a.csv", 'url,title,body,tags\nu,Head,Body,"a b, c"\n'), "--keep", "title")
    assert ingest(first.folder, "--keep", "title").pages == first.pages


def test_stray_quotes_in_two_rows_of_a_tsv_do_not_swallow_those_between(ingest, write):
    texts = {str(n): f"row {n}" for n in range(20)} | {"3": '"An opening', "9": 'a disk of 3.5"'}
    content = "id\ttext\tyear\n" + "".join(f"{id}\t{text}\t2020\n" for id, text in texts.items())
    assert ingest(write("a.tsv", content)).texts == texts


@pytest.mark.parametrize("key", ["", "http://a/"])
def test_stray_quotes_in_two_rows_of_a_csv_are_named(refusal, write, key):
    assert "line 2: a quote opens" in refusal(
        "ingest", write("a.csv", f'id,text\n{key}1,"a\n{key}2,b"\n')
    )


def test_a_bibliographic_export_gives_titles_abstracts_and_keywords(ingest, write):
    scopus = "Title,Abstract,Author Keywords\nBees,On bees,honey bee; wax"
    (page,) = ingest(write("scopus.csv", scopus)).pages.values()
    assert (page["text"], page["tags"]) == ("Bees\nOn bees", ["honey bee", "wax"])
    rows = "".join(f"J\tTitle {n}\tSAME; WORDS\tAbstract {n}\n" for n in range(9))
    assert len(ingest(write("savedrecs.txt", "PT\tTI\tID\tAB\n" + rows)).pages) == 9


@pytest.mark.parametrize("n_further", [0, 1, 2])
def test_further_header_rows_are_not_pages(ingest, write, n_further):
    further = [
        ["Start Date", "Duration (in seconds)", "What do you think?"],
        ['{"ImportId":"x"}'] * 3,
    ]
    rows = [[f"2024-01-{n + 1:02}", n, f"answer {n}"] for n in range(15)]
    content = as_csv([["StartDate", "Duration", "Comment"], *further[:n_further], *rows])
    assert set(ingest(write("a.csv", content)).texts.values()) == {row[2] for row in rows}


def test_zstd_with_the_longest_window_is_read(ingest, write):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    content = packer.compress(JSON_LINES.encode()) + packer.flush()
    assert ingest(write("RC_2020-01.zst", content)).texts == TEXTS


@pytest.mark.parametrize("separator", ",\t")
def test_quoted_cells_may_hold_tables_and_indented_code(ingest, write, separator):
    texts = {"1": "code:\n\t\treturn x", "2": "Data:\n1,a,b\n2,c,d", "3": "Data:\n1\ta\tb\n2\tc\td"}
    rows = [["id", "label", "text"], *([id, "x", text] for id, text in texts.items())]
    assert ingest(write("a.csv", as_csv(rows, delimiter=separator))).texts == texts


def test_a_row_with_words_for_missing_numbers_is_no_header(ingest, write):
    rows = [[n, n, f"answer {n}"] for n in range(20)]
    rows[0][:2] = rows[1][:2] = ["Not Available"] * 2
    assert len(ingest(write("a.csv", as_csv([["a", "b", "text"], *rows]))).pages) == 20
