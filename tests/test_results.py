"""Result folders, the command line and reports, through the simplest command."""

import io
import json
import logging
import re
import sys
import time

import pytest

from mvlib import progress
from mvlib.report.content import Card, Cards, Item, Plot, Report, Table
from mvlib.report.render import render_html, render_summary
from mvlib.results.folder import ResultFolder
from mvlib.text.naming import distinct_names
from tests.clustering.planted import planted_pages


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "page.txt").write_text("The cat sat. The cat ran")
    return tmp_path / "page.txt"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_bigrams_writes_its_tables_metrics_report_and_manifest(mvlib, corpus):
    result = mvlib("bigrams", corpus, "--vocab-size", 3)
    assert result.table("vocabulary").values.tolist() == [["cat", 2], ["the", 2], ["ran", 1]]
    assert sorted(result.table("bigrams").values.tolist()) == [["cat", "ran", 1], ["the", "cat", 2]]
    assert (result.metrics["words"], result.metrics["bigrams"]) == (6, 3)
    assert "the cat" in result.summary
    manifest = json.loads((result.folder / "manifest.json").read_text())
    assert {*manifest["contents"], "manifest.json"} == {p.name for p in result.folder.iterdir()}


def test_a_finished_result_is_replaced_only_on_request(mvlib, refusal, corpus):
    out = mvlib("bigrams", corpus).folder
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert "--overwrite" in refusal("bigrams", corpus, out=out)
    assert contents(out) == before

    mvlib("ingest", corpus, "--overwrite", out=out)
    assert (out / "notes.txt").read_text() == "mine"
    assert (out / "pages").exists()
    assert not (out / "bigrams").exists()


def test_a_folder_of_the_users_is_never_cleared(refusal, corpus):
    (corpus.parent / "manifest.json").write_text('{"name": "my web app"}')
    before = contents(corpus.parent)
    assert "did not write" in refusal("bigrams", corpus, "--overwrite", out=corpus.parent)
    assert contents(corpus.parent) == before


def test_apply_never_replaces_its_model_under_any_name(mvlib, refusal, corpus, tmp_path):
    model, link = mvlib("facets", corpus, "--of", "words", "-k", 1).folder, tmp_path / "link"
    link.symlink_to(model)
    before = contents(model)
    for out in model, link:
        assert "holds the model" in refusal("apply", model, corpus, "--overwrite", out=out)
    assert contents(model) == before


def test_a_failed_run_keeps_the_old_result_and_does_not_block_the_next(
    mvlib, refusal, corpus, tmp_path, monkeypatch
):
    def disk_full(*arguments):
        raise OSError("No space left on device")

    finished, fresh = mvlib("bigrams", corpus).folder, tmp_path / "fresh"
    before = contents(finished)
    with monkeypatch.context() as patch:
        patch.setattr(ResultFolder, "publish", disk_full)
        for out in (finished, fresh):
            assert "No space" in refusal(
                "bigrams", corpus, "--vocab-size=1", "--overwrite", out=out
            )
    assert before.items() <= contents(finished).items()
    assert not (fresh / "manifest.json").exists()

    assert len(mvlib("bigrams", corpus, out=fresh).table("vocabulary")) == 4
    assert (
        contents(mvlib("bigrams", corpus, "--overwrite", out=finished).folder).keys()
        == before.keys()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--vocab-size", "0"], "--vocab-size should be greater than or equal to 1, not '0'"),
        (["--vocab-size", "many"], "--vocab-size should be a valid integer"),
        (["--alphabet", "greek"], "invalid choice"),
        (["--vocab"], "unrecognized arguments: --vocab"),
    ],
)
def test_a_bad_setting_is_named_as_it_was_typed(refusal, corpus, options, message):
    assert message in refusal("bigrams", corpus, *options)


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("facets -k 2", ""),
        ("facets -k 2 --max-terms 50 --keep label --vocab-size 50", "--vocab-size"),
        ("facets -k 2 --of words --vocab-size 50 --stop-words foo", "--stop-words"),
        ("facets -k 2 --of words --keep label", "--keep"),
        ("cluster -k 2 --method words --kernel rbf", "--kernel"),
        ("study -k 2 --factors 1 --keep label", "--keep"),
        ("tags predict --top 2 --budget 3", "--budget"),
    ],
)
def test_a_setting_without_effect_is_named(mvlib, tmp_path, command, unused):
    planted_pages(60).to_parquet(file := tmp_path / "pages.parquet")
    name, options = command.split(" -", 1)
    summary = mvlib(*name.split(), file, *f"-{options}".split()).summary
    assert re.findall(r"(\S+) has no effect", summary) == unused.split()


def test_help_shows_a_default_of_zero(mvlib, capsys):
    with pytest.raises(SystemExit):
        mvlib("bigrams", "--help")
    assert "random choice. Default: 0." in " ".join(capsys.readouterr().out.split())


def test_a_summary_can_be_printed_in_an_ascii_locale(mvlib, corpus, monkeypatch):
    corpus.write_text("crème brûlée")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    mvlib("bigrams", corpus)
    assert b"cr?me br?l?e" in sys.stdout.buffer.getvalue()


def test_text_without_words_is_an_error(refusal, corpus):
    corpus.write_text("1 2 3")
    assert "no words" in refusal("bigrams", corpus)


def test_users_text_stays_text_in_the_report_and_on_the_terminal():
    markup = '"><script>alert(1)</script>\x1b[2J $\\x$'
    pages = [
        Item.page("javascript:alert(1)", markup),
        Item.page(f"https://example.org/{markup}", ""),
    ]
    sections = [
        Cards(markup, [Card("a", markup, markup, {markup: [Item(markup)]}, {markup: pages})]),
        Table(markup, [markup], [[markup], [pages[0]]]),
        Plot("Plot", "x", "y", {markup: ([1, 2], [3, 4]), "other": ([1], [2])}),
    ]
    report = Report(markup, {markup: markup}, [markup], [markup], sections)
    html = render_html(report)
    assert html.count("<script>") == 1
    assert {link[:5] for link in re.findall(r'href="([^"]*)', html)} == {"#sect", "https"}
    assert "\x1b" not in render_summary(report)


def test_names_are_short_distinct_and_free_of_repeats():
    ranked = [["game", "games", "board", "chess", "go"], ["chess", "board", "game", "go"], [], []]
    assert distinct_names(ranked) == [
        "game, board, chess",
        "chess, board, go",
        "unnamed",
        "unnamed, #3",
    ]


def test_a_terminal_gets_a_bar(monkeypatch, caplog):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    caplog.set_level(logging.INFO, "mvlib")
    with progress.phase("Fitting"), progress.gauge(lambda: (1, 4)):
        deadline = time.monotonic() + 30
        while "25%|" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.05)
    assert re.search(r"Fitting +25%\|", terminal.getvalue())
