import csv

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from mvlib.commands.export import check_export, write_export
from mvlib.commands.inputs import read_pages
from mvlib.engine import ThreadEngine, keys
from mvlib.errors import MvlibError
from mvlib.settings.sources import PageSettings
from mvlib.sources.pages import Pages
from mvlib.storage import Location
from tests.sources.jobs import job_on


def with_lengths(block):
    return block.select(["id", "text", "tags"]).append_column("size", pc.utf8_length(block["text"]))


def read_back(file):
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")
    with open(file, encoding="utf-8-sig", newline="") as lines:
        return list(csv.reader(lines))


@pytest.fixture
def export(tmp_path):
    def export(path, engine=None, **settings):
        job = job_on(engine or ThreadEngine(), tmp_path / "out")
        pages = read_pages(job, PageSettings(paths=[str(path)], **settings))
        settings = str(tmp_path / "new" / "rows.csv")
        write_export(job, settings, pages, pages.shards.map(with_lengths))
        return read_back(tmp_path / "new" / "rows.csv")

    return export


def test_users_get_their_own_rows_columns_and_order(export, write, engine):
    file = write("a.csv", 'Zip;URL;Comment;Size\n007;z;"é\nb";L\n;a;abcd;\n-1,5;z;"é\nb";S\n')
    assert export(file, engine) == [
        ["Zip", "URL", "Comment", "Size", "size (mvlib)"],
        ["007", "z", "é\nb", "L", "3"],
        ["", "a", "abcd", "", "4"],
        ["-1,5", "z", "é\nb", "S", "3"],
    ]


def test_documents_are_exported_with_id_and_text(export, write):
    lines = [write(f"in/{name}.txt", name * 2) for name in "abc"]
    rows = [[f"{name}.txt", name * 2, "2"] for name in "abc"]
    assert export(lines[0].parent) == [["id", "text", "size"], *rows]


@pytest.mark.parametrize(("lines", "id"), [(False, "b.txt"), (True, "b.txt:1")])
def test_a_table_keeps_its_columns_beside_documents(export, write, lines, id):
    write("in/a.csv", "text,year\nrow,2020\n")
    header, *rows = export(write("in/b.txt", "note").parent, lines=lines)
    assert [dict(zip(header, row, strict=True)) for row in rows] == [
        {"id": "", "text": "row", "year": "2020", "size": "3"},
        {"id": id, "text": "note", "year": "", "size": "4"},
    ]


def test_a_row_that_lost_its_id_to_another_gets_no_results(export, write):
    assert export(write("a.csv", "id,text\n1,a\n2,b\n1,longer\n"), id_column="id") == [
        ["id", "text", "size", "status"],
        ["1", "a", "", "left out: repeated id"],
        ["2", "b", "1", ""],
        ["1", "longer", "6", ""],
    ]


def test_cells_are_never_formulas_and_fit_in_excel(tmp_path):
    cells = ["=1+1", "+a", "-a", "@a", " =a", "\ta", "-2.5", "a" * 40_000]
    table = pa.table({"word": cells, "=names": [["x", "y"]] * len(cells)})
    engine, settings = ThreadEngine(), str(tmp_path / "rows.csv")
    pages = Pages(engine.distribute([table]), len(table))
    write_export(job_on(engine, tmp_path / "out"), settings, pages, pages.shards)
    header, *rows = read_back(tmp_path / "rows.csv")
    assert header == ["word", "'=names"]
    assert rows[:7] == [[f"'{cell}", "x, y"] for cell in cells[:6]] + [["-2.5", "x, y"]]
    assert len(rows[7][0]) == 32_767


def test_an_export_never_replaces_input_and_other_files_only_on_request(write, tmp_path):
    file = write("in/a.csv", "text\na\n")
    settings = str(file)
    forced = job_on(None, tmp_path / "out", overwrite=True)
    for path in (file, file.parent, tmp_path / "*/*.csv"):
        with pytest.raises(MvlibError, match="part of the input"):
            check_export(forced, settings, [str(path)])
    with pytest.raises(MvlibError, match="--overwrite"):
        check_export(job_on(None, tmp_path / "out"), settings)
    check_export(forced, settings, [str(tmp_path / "other")])


def test_a_new_export_may_not_land_in_the_input_folder(tmp_path):
    settings = str(tmp_path / "in/new.csv")
    with pytest.raises(MvlibError, match="part of the input"):
        check_export(job_on(None, tmp_path / "out"), settings, [str(tmp_path / "in")])


def test_one_large_file_reaches_the_driver_in_equal_parts(export, write, monkeypatch):
    monkeypatch.setattr(keys, "SMALL_BLOCK_BYTES", 100)
    file = write("a.csv", "id,text\n" + "".join(f"{n},page {n}\n" for n in range(1000, 2000)))
    sizes, read = [], Location.read_bytes

    def measured(place):
        sizes.append(len(content := read(place)))
        return content

    monkeypatch.setattr(Location, "read_bytes", measured)
    assert [row[0] for row in export(file)[1:]] == list(map(str, range(1000, 2000)))
    assert max(sizes) < sum(sizes) / 6


@pytest.mark.parametrize("content", ["id,text\n3,other rows", None])
def test_input_that_changes_before_the_export_is_named(write, tmp_path, content):
    file, job = write("a.csv", "id,text\n1,a\n2,b"), job_on(ThreadEngine(), tmp_path / "out")
    pages = read_pages(job, PageSettings(paths=[str(file)], skip_bad=5))
    file.write_text(content) if content else file.unlink()
    settings = str(tmp_path / "rows.csv")
    with pytest.raises(MvlibError, match="The input changed"):
        write_export(job, settings, pages, pages.shards.map(with_lengths))
    assert not (tmp_path / "rows.csv").exists()
