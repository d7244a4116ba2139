from pathlib import Path

import pytest

from mvlib.schedule.config import STAGES, read_config

CONF = Path(__file__).parents[2] / "conf"


def test_the_examples_load():
    laptop, cluster = (read_config(str(CONF / f"{name}.toml")) for name in ("laptop", "cluster"))
    assert list(laptop.stages) == ["cluster", "taxonomy"]
    assert laptop.source.paths == [str(CONF / "in")]
    assert list(cluster.stages) == list(STAGES)


def test_the_example_of_names_loads(site):
    site.configure("[cluster]", f'names = "{CONF / "names.toml"}"')
    assert read_config(str(site.file)).names["cluster"] == {0: "Cooking"}


@pytest.mark.parametrize(
    ("top", "stages", "advice"),
    [
        ("", "[clusters]", "Did you mean [cluster]?"),
        ("", "[word-facets]", "Did you mean [word_facets]?"),
        ("", "[cluster]\nn_landmark = 5", "Did you mean n_landmarks?"),
        ("", "[bigrams]\nvocab-size = 5", "Did you mean vocab_size?"),
        ("", "[cluster]\nK = 5", "Did you mean k?"),
        ("", "[cluster]\nseed = 5", "It belongs above the first section."),
        ("skip_bad = 1", "", "It belongs under [input]."),
        ("keep_runs = true", "", "keep_runs should be a valid integer"),
        ('names = ""', "", "names names an empty path"),
        ("cluster = true", "", "Write it as a section, [cluster]."),
        ("", "[cluster]\nk = 0", "under [cluster], k should be greater than or equal to 1, not 0."),
        ("", "[cluster]\nk = 2000", "k should be less than or equal to 1000"),
        ("", "[cluster]\nmethod = “words”", "line 7"),
    ],
)
def test_a_mistake_is_named_with_its_way_out(site, top, stages, advice):
    site.configure(stages, top)
    assert advice in site.refusal(status=2)
    assert not site.out.exists()


def test_a_missing_key_is_named(site):
    site.file.write_text('output = "out"')
    assert "under [input], paths must be given" in site.refusal(status=2)


def test_relative_paths_start_at_the_file_however_it_was_saved(site, monkeypatch):
    lines = ['output = "../out"', "[input]", 'paths = "in/*.csv"', 'tags = ["s3://b/t", "/t"]']
    lines += ["[cluster]", 'stop_words = ["foo", "stop.txt"]']
    (site.folder / "stop.txt").write_text("Bar\nand/or")
    site.file.write_text("\r\n".join(lines), "utf-8-sig")
    monkeypatch.chdir(site.input)
    plan = read_config("../nightly.toml")
    assert plan.output.output == str(site.folder.parent / "out")
    assert plan.source.paths == [f"{site.input}/*.csv"]
    assert plan.source.tags == ["s3://b/t", "/t"]
    assert plan.stages["cluster"][1].stop_words == ["bar", "foo"]


def test_word_facets_take_the_vocabulary_of_the_bigrams(site):
    site.configure("[bigrams]\nvocab_size = 70\n[word_facets]")
    assert read_config(str(site.file)).stages["word_facets"][1].vocab_size == 70


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        ('[clusters]\n3 = "x"', "Did you mean [cluster]?"),
        ('3 = "x"', "under no section"),
        ("[cluster]\nCooking = 3", "no id with a name"),
    ],
)
def test_a_mistake_among_the_names_is_named(site, names, advice):
    (site.folder / "names.toml").write_text(names)
    site.configure("[cluster]", 'names = "names.toml"')
    assert advice in site.refusal(status=2)


def test_a_message_about_a_flag_says_where_its_key_goes(site):
    site.configure("")
    (site.input / "a.jsonl").write_text('{"text": "whole"}\n{"text": "cut')
    assert "--skip-bad is skip_bad under [input]" in site.refusal(status=1)
