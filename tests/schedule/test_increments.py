"""Only what changed is redone, and the result is that of a run from scratch."""

import os
import random
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from mvlib.schedule import cache_keys
from mvlib.sources import parse_cache, splits, streams
from tests.clustering.planted import WORDS, planted_pages
from tests.schedule.site import CLUSTER, EVERY_STAGE, Site, assert_same_tables


def test_a_first_run_gives_what_the_commands_give(site, mvlib):
    site.configure(EVERY_STAGE)
    site.add("a")
    site.run()
    flags = {
        "bigrams": ["bigrams"],
        "word_facets": ["facets", "--of", "words", "-k", 6],
        "page_facets": ["facets", "-k", 4],
        "cluster": ["cluster", "--n-landmarks", 60],
        "taxonomy": ["taxonomy", "--leaves", 12],
        "ingest": ["ingest"],
    }
    results = {stage: mvlib(name, site.input, *rest) for stage, (name, *rest) in flags.items()}
    tables = site.tables()
    expected = {(stage, name): results[stage].table(name) for stage, name in tables}
    for found in tables, expected:
        pairs = found["bigrams", "bigrams"]
        found["bigrams", "bigrams"] = pairs.sort_values(["first", "second"], ignore_index=True)
    assert_same_tables(tables, expected)


def test_an_unchanged_run_loads_neither_spark_nor_the_maths(site):
    site.configure("[bigrams]", 'engine = "threads"')
    site.add("a")
    site.run()
    before = site.latest
    program = "import sys, mvlib.cli; mvlib.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", program, "run", site.file, "--engine", "spark"]
    printed = subprocess.check_output(command, text=True)
    assert printed.startswith("Nothing has changed")
    assert not {"pyspark", "numba", "scipy"} & set(printed.split())
    assert site.latest == before


def test_a_stage_is_redone_only_for_its_own_settings_and_columns(site, monkeypatch):
    site.configure(f"[bigrams]\n{CLUSTER}")
    pages = site.add("a")
    site.run()
    site.configure(f"[bigrams]\n{CLUSTER}k = 3")
    site.run()
    assert site.redone() == ["cluster"]
    assert site.groups("cluster").nunique() == 3

    site.add("a", pages)
    site.run()
    assert site.redone() == ["ingest"]
    site.add("a", pages.assign(tags=None))
    site.run("--allow-shrink")
    assert site.redone() == ["ingest", "cluster"]

    shutil.rmtree(site.stage("bigrams") / "vocabulary")
    site.run()
    assert site.redone() == ["bigrams"]
    monkeypatch.setattr(cache_keys, "ALGORITHM_VERSION", -1)
    site.run()
    assert site.redone() == ["bigrams", "cluster"]
    monkeypatch.setattr(cache_keys, "READER_VERSION", -1)
    site.run()
    assert site.redone() == ["ingest"]


def test_an_edited_list_of_stop_words_counts_as_a_setting(site):
    site.configure('[page_facets]\nk = 2\nstop_words = ["stop.txt"]')
    site.add("a")
    for word in WORDS[:2]:
        (site.folder / "stop.txt").write_text(word)
        site.run()
        assert set(WORDS[:2]) - set(site.table("page_facets", "components").term) == {word}


def test_an_edit_that_keeps_size_and_time_is_seen(site):
    site.configure("")
    file = site.input / "a.txt"
    for text in "first", "other":
        file.write_text(text)
        os.utime(file, (0, 0))
        site.run()
        assert site.table("ingest", "pages").text.tolist() == [text]


def test_any_history_of_files_gives_the_pages_and_counts_of_a_first_run(site, capsys):
    """Files share ids, so removing one can bring back an earlier capture."""
    rng = random.Random(0)

    def write(name):
        ids = rng.sample(range(30), 12)
        texts = [" ".join(rng.choices(WORDS[:40], k=8)) for _ in ids]
        rows = {"id": ids, "text": texts, "date": f"2026-01-{rng.randint(10, 28)}", "tags": "x y"}
        pd.DataFrame(rows).to_csv(site.input / name, index=False)

    settings = "[bigrams]\nvocab_size = 15", "", f'tags = ["{site.folder}/tags.csv"]'
    site.configure(*settings)
    (site.folder / "tags.csv").write_text("id,tag\n" + "".join(f"{n},t{n}\n" for n in range(30)))
    for name in "abc":
        write(f"{name}.csv")
    site.run()
    for step in range(4):
        (site.input / rng.choice(sorted(os.listdir(site.input)))).unlink()
        written = {f"{name}.csv" for name in rng.sample("abcdefg", 2)}
        for name in sorted(written):
            write(name)
        site.run("--allow-shrink")
        n_files, metrics = len(os.listdir(site.input)) + 1, site.metrics("ingest")
        assert (metrics["files_parsed"], metrics["files_reused"]) == (2, n_files - 2)
        assert len(os.listdir(site.out / "parsed")) == n_files

        scratch = Site(site.folder / f"scratch-{step}", capsys)
        shutil.copytree(site.input, scratch.input, dirs_exist_ok=True)
        scratch.configure(*settings)
        scratch.run()
        assert_same_tables(site.tables(), scratch.tables())
        assert metrics["set_aside"] == scratch.metrics("ingest")["set_aside"]


def test_a_file_in_many_pieces_is_reused_only_while_all_are_there(site, monkeypatch):
    monkeypatch.setattr(splits, "MIN_SPLIT_BYTES", 20_000)
    monkeypatch.setattr(parse_cache, "BATCH_BYTES", 1)
    site.configure("")
    pages = pd.concat([site.add("a"), site.add("b", n_pages=1, seed=1)])
    site.run()
    for n_parsed, n_lost in (1, 0), (2, 1):
        pieces = sorted((site.out / "parsed").iterdir(), key=lambda piece: -piece.stat().st_size)
        assert len(pieces) > 3
        for piece in pieces[:n_lost]:
            piece.unlink()
        site.add("b", n_pages=1, seed=1)
        site.run()
        assert site.metrics("ingest")["files_parsed"] == n_parsed
        assert sorted(site.table("ingest", "pages").text) == sorted(pages.text)


def test_skipped_rows_stay_on_account_and_within_the_limit(site):
    site.configure("", input="skip_bad = 1")
    (site.input / "a.jsonl").write_text('{"text": "one"}\n{"text": cut}\n{"text": "two"}\n')
    site.run()
    site.add("b", planted_pages(3))
    site.run()
    assert site.metrics("ingest")["files_reused"] == 1
    assert site.table("ingest", "rejected").position.tolist() == [2]
    site.configure("")
    assert "over --skip-bad 0" in site.refusal(status=1)


def test_an_output_inside_the_input_is_not_read(site):
    site.file.write_text('output = "in/out"\n[input]\npaths = ["in"]\n[bigrams]')
    site.add("a")
    site.run()
    assert site.run().startswith("Nothing has changed")


@pytest.mark.spark
def test_spark_and_threads_take_over_from_each_other(site, spark, capsys):
    other = Site(site.folder / "other", capsys)
    for each, engines in (site, ["threads"] * 2), (other, ["threads", "spark"]):
        each.configure(f"[bigrams]\n[page_facets]\nk = 4\n{CLUSTER}")
        for seed, engine in enumerate(engines):
            each.add(f"day-{seed}", seed=seed)
            each.run("--engine", engine)
    assert_same_tables(other.tables(), site.tables())
    assert other.metrics("ingest")["fingerprints"] == site.metrics("ingest")["fingerprints"]
    assert other.metrics("cluster")["changes"] == site.metrics("cluster")["changes"]


def test_a_pattern_may_lie_under_a_folder_with_brackets(tmp_path, capsys):
    site = Site(tmp_path / "crawl [2026]", capsys)
    site.file.write_text('output = "out"\n[input]\npaths = "in/*.jsonl"')
    site.add("a")
    assert "400 pages" in site.run()


def test_a_fresh_run_tries_a_skipped_file_again(site, monkeypatch):
    site.configure("", input="skip_bad = 1")
    site.add("a")
    site.add("b", seed=1)
    opened = streams.open_bytes

    def flaky(place, *edges):
        if place.path.endswith("b.jsonl"):
            raise OSError("timed out")
        return opened(place, *edges)

    with monkeypatch.context() as patch:
        patch.setattr(streams, "open_bytes", flaky)
        assert "400 pages" in site.run()
    assert "800 pages: parsed 1 of 2 files" in site.run("--fresh")
