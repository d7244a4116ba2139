"""The examples in the README and the docs, run as they are printed."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from mvlib import cli
from tests.clustering.planted import planted_pages
from tests.sources.crawls import response

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("mvlib ")]


@pytest.fixture
def pages(tmp_path, monkeypatch):
    """The files that the examples name, in the working folder."""
    monkeypatch.chdir(tmp_path)
    pages = planted_pages(on_topic=0.7)
    pages = pages.assign(id="https://example.org/" + pages.id, tags=pages.tags.str.join(","))
    pages.to_csv("reviews.csv", index=False)
    for folder in "crawl", "new-pages":
        Path(folder).mkdir()
    records = (response(page.id, f"<p>{page.text}</p>") for page in pages.itertuples())
    Path("crawl/site.warc").write_bytes(b"".join(records))
    Path("new-pages/one.txt").write_text(pages.text[0])
    links = (f'<DT><A HREF="{p.id}" TAGS="{p.tags}">Page</A>' for p in pages.dropna().itertuples())
    Path("bookmarks.html").write_text("\n".join(["<!DOCTYPE NETSCAPE-Bookmark-file-1>", *links]))
    return pages


def test_the_readmes_examples_find_the_subjects(pages, capsys):
    Path("nightly.toml").write_text(*blocks(README, "toml"))
    for arguments in commands(README):
        cli.main(arguments)
    exec(*blocks(README, "python"), {})

    assert (pd.read_parquet("tree/nodes").depth == 1).sum() == 4
    exported = pd.read_csv("clustered.csv")
    assert exported.groupby("label").cluster.nunique().tolist() == [1] * 4
    assert pd.read_parquet("placed/assignments").cluster.tolist() == [exported.cluster[0]]
    assert "cluster      4 clusters of 400 pages" in capsys.readouterr().out


@pytest.mark.spark
def test_the_python_examples_find_the_subjects(pages, spark):
    program, names = "".join(blocks(ROOT / "docs/python.md", "python")), {}
    for file in "reviews.csv", "pipeline":  # the JVM keeps its own working folder
        program = program.replace(f'"{file}"', repr(str(Path(file).resolve())))
    exec(program, names)
    assert pd.crosstab(pages.label, names["clusterer"].labels_).max().tolist() == [100] * 4
    assert names["cca"].correlations_.min() > 0.8
    assert names["model"].stages[0].clusters["size"].tolist() == [100] * 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_and_modules_exist(page):
    text = page.read_text()
    for arguments in commands(page):
        assert cli.build_parser().parse_args(arguments).command == arguments[0]
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    if page.name == "methods.md":
        assert all((ROOT / "mvlib" / name).exists() for name in re.findall(r"`(\S+\.py)`", text))
