import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

from mvlib import load
from tests.mpca import reference

UNUSABLE = [
    {"id": "null", "text": None},
    {"id": "blank", "text": " "},
    {"id": "the", "text": "the"},
]
NUMBERS, DAYS = ["two", "three", "four", "five"], ["monday", "tuesday", "friday", "sunday"]


def write_pages(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def write_counts(folder, counts):
    cells = counts.tocoo()
    lines = [*counts.shape, counts.nnz]
    lines += [f"{i + 1} {j + 1} {n:.0f}" for i, j, n in zip(*cells.coords, cells.data, strict=True)]
    (folder / "vocab.x.txt").write_text("\n".join(f"w{j}" for j in range(counts.shape[1])))
    (folder / "docword.x.txt").write_text("\n".join(map(str, lines)))
    return folder / "docword.x.txt"


@pytest.fixture
def pages(tmp_path):
    records = [*reference.themed_pages(), *UNUSABLE, {"id": "one word", "text": "plum"}]
    return write_pages(tmp_path / "pages.jsonl", [r | {"name": r["id"].upper()} for r in records])


@pytest.fixture
def bigram_text(tmp_path):
    """Numbers come before units, days before times of day, and "second" before both."""
    units, times = ["miles", "years", "pounds"], ["morning", "night"]
    pairs = [(a, b) for a in [*NUMBERS, "second"] for b in units]
    pairs += [(a, b) for a in [*DAYS, "second"] for b in times]
    (tmp_path / "pairs.txt").write_text("".join(f"{a} {b}.\n" for a, b in pairs * 50))
    return tmp_path / "pairs.txt"


def test_page_facets_are_the_themes_and_are_named_by_them(mvlib, pages):
    result = mvlib("facets", pages, "--of", "pages", "-k", 3)
    facets = result.table("facets")
    themes = {word: name for name, words in reference.THEMES.items() for word in words.split()}
    named = [{themes[word] for word in name.split(", ")} for name in facets.name]
    assert sorted(map(sorted, named)) == [["fruit"], ["music"], ["ships"]]
    labels = {page["id"]: set(page["labels"]) for page in reference.themed_pages()}
    for theme, typical in zip(named, facets.members, strict=True):
        assert [labels[id] for id in typical] == [theme] * 5
    assert (facets.status == "ok").all()
    assert (facets.exclusivity > 0.7).all()
    assert_allclose(result.table("components").groupby("facet").probability.sum(), 1, rtol=1e-5)
    assert result.metrics["seconds"]["fit"] > 0
    assert facets.name[0] in result.summary


def test_every_page_is_in_the_output_with_a_status_and_its_kept_columns(mvlib, pages, tmp_path):
    result = mvlib("facets", pages, "--keep", "name", "--export", tmp_path / "rows.csv")
    items, memberships = result.table("items").set_index("id"), result.table("memberships")
    assert len(items) == 94
    assert set(items.index[items.status != "ok"]) == {page["id"] for page in UNUSABLE}
    assert set(memberships.id) == set(items.index[items.status == "ok"])
    assert_allclose(memberships.groupby("id").weight.sum(), 1)
    assert (items.input_name == items.index.str.upper()).all()
    assert (memberships.name == memberships.id.str.upper()).all()
    exported = pd.read_csv(tmp_path / "rows.csv", keep_default_na=False).set_index("id")
    assert exported.index[:2].tolist() == ["page-0", "page-1"]
    assert exported.all_facets["one word"].startswith(items.name["one word"])


def test_apply_repeats_the_fits_memberships_for_all_pages_or_one(mvlib, pages, tmp_path):
    fitted = mvlib("facets", pages, "-k", 6, "--facets-per-item", 1.2)
    assert fitted.metrics["entropic_weight"] > 0
    memberships = fitted.table("memberships")
    assert_frame_equal(mvlib("apply", fitted.folder, pages).table("memberships"), memberships)
    new = [reference.themed_pages()[0], {"id": "unknown", "text": "zebra xylophone"}]
    applied = mvlib("apply", fitted.folder, write_pages(tmp_path / "new.jsonl", new))
    own = memberships[memberships.id == "page-0"].reset_index(drop=True)
    assert_frame_equal(applied.table("memberships"), own, check_exact=True)
    assert applied.table("items").set_index("id").status["unknown"] == "no usable words"


def test_words_of_one_class_share_a_facet_and_a_word_of_two_has_both(mvlib, bigram_text):
    result = mvlib("facets", bigram_text, "--of", "words", "-k", 2)
    weights = result.table("memberships").pivot(index="id", columns="facet", values="weight")
    number = weights.loc["two"].idxmax()
    assert (weights.loc[NUMBERS, number] > 0.95).all()
    assert (weights.loc[DAYS, 1 - number] > 0.95).all()
    assert weights.loc["second", number] == pytest.approx(0.6, abs=0.03)
    page = (result.folder / "report.html").read_text()
    card = re.search(r"<h3>second</h3>.*?</article>", page, re.DOTALL)[0]
    assert sorted(re.findall('href="#(.*?)"', card)) == ["facet-0", "facet-1"]
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall('id="(.*?)"', page))


def test_word_facets_are_the_same_from_text_from_its_bigrams_and_applied(mvlib, bigram_text):
    direct = mvlib("facets", bigram_text, "--of", "words", "-k", 2)
    counted = mvlib("facets", mvlib("bigrams", bigram_text).folder, "-k", 2)
    for other in (counted, mvlib("apply", direct.folder, bigram_text)):
        assert_frame_equal(other.table("memberships"), direct.table("memberships"))


def test_perplexity_follows_from_the_tables_and_is_higher_when_held_out(mvlib, tmp_path):
    counts, _, _ = reference.planted()
    file = write_counts(tmp_path, counts)
    result = mvlib("facets", file, "-k", 5)
    cells = result.table("memberships").merge(result.table("components"), on="facet")
    mixed = (cells.weight * cells.probability).groupby([cells.id, cells.term]).sum()
    seen = [(str(i + 1), f"w{j}") for i, j in zip(*counts.tocoo().coords, strict=True)]
    perplexity = np.exp(-counts.data @ np.log(mixed[seen]) / counts.sum())
    assert result.metrics["perplexity"] == pytest.approx(perplexity, 1e-3)
    assert_frame_equal(mvlib("apply", result.folder, file).table("items"), result.table("items"))
    held = mvlib("facets", file, "-k", 5, "--holdout", 0.3)
    assert perplexity < held.metrics["held_out_perplexity"] < 1.2 * perplexity
    assert len(held.table("items")) == 300


def test_dead_and_duplicate_facets_are_reported(mvlib, tmp_path):
    same = write_pages(tmp_path / "same.jsonl", [{"id": n, "text": "plum pear"} for n in "abcd"])
    result = mvlib("facets", same, "-k", 8)
    statuses = result.table("facets").status
    assert (statuses == "ok").sum() == 1
    assert result.metrics["dead_facets"] + result.metrics["duplicate_facets"] == 7
    assert "7 facets have no members or repeat another" in result.summary


def test_supervised_facets_give_new_pages_their_labels(mvlib, pages, tmp_path):
    fitted = mvlib("facets", pages, "--supervised")
    assert set(fitted.table("facets").name) == set(reference.THEMES)
    new = reference.themed_pages(30, seed=1)
    applied = mvlib("apply", fitted.folder, write_pages(tmp_path / "new.jsonl", new))
    rows = applied.table("memberships").merge(fitted.table("facets"), on="facet")
    found = rows[rows.weight > 0.1].groupby("id").name.agg(set).to_dict()
    assert found == {page["id"]: set(page["labels"]) for page in new}
    assert applied.metrics["top_label_accuracy"] == 1


def test_study_finds_fewer_components_in_shorter_items(mvlib, tmp_path):
    counts, _, _ = reference.planted(n_topics=10, length=400, mixing=1)
    result = mvlib("study", write_counts(tmp_path, counts), "-k", 10, 20)
    samples = result.table("samples")
    assert samples.factor.tolist() == [1, 10, 100]
    assert_allclose(samples.tokens_per_item, [400, 40, 4], rtol=0.1)
    assert samples.filled[0] == pytest.approx(counts.nnz / 300 / 100)
    for _, trials in result.table("trials").groupby("k"):
        assert trials.components_per_item.is_monotonic_decreasing
    assert result.metrics["growth"]["short"]["with_length"] > 0.1
    assert "Figure 2" in (result.folder / "report.html").read_text()


def test_what_cannot_be_done_is_refused_with_the_way_out(mvlib, refusal, pages, bigram_text):
    counted = mvlib("bigrams", bigram_text).folder
    assert re.search(r"GB.*Lower -k to \d", refusal("facets", pages, "-k", 10**10))
    assert "Drop -k" in refusal("facets", pages, "--supervised", "-k", 3)
    assert "--label-column" in refusal("facets", bigram_text, "--supervised", "--lines")
    assert "--of words" in refusal("facets", counted, "--of", "pages")
    assert "--facets-per-item should be" in refusal("facets", pages, "--facets-per-item", "few")
    assert "saves no model" in refusal("apply", counted, pages)
    assert "--text-column" in refusal("facets", write_pages(pages, UNUSABLE))


def test_a_loaded_model_of_counts_refuses_its_columns_in_another_order(mvlib, tmp_path):
    counts = np.kron(np.eye(2), np.full((20, 5), 3))
    model = load(mvlib("facets", write_counts(tmp_path, sparse.csr_array(counts)), "-k", 2).folder)
    table = pd.DataFrame(counts, columns=[f"w{j}" for j in range(10)])
    assert model.predict(table).tolist() in ([0] * 20 + [1] * 20, [1] * 20 + [0] * 20)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.iloc[:, ::-1])


def test_a_word_facet_lists_only_the_followers_that_it_supports(mvlib, tmp_path):
    counts = {("salt", "and"): 9960, ("pepper", "and"): 9960, ("salt", "paul"): 20}
    counts |= {(first, second): 5000 for first in ("red", "blue") for second in ("car", "door")}
    lines = (f"{first} {second}\t{count}\n" for (first, second), count in counts.items())
    (file := tmp_path / "bigrams.txt").write_text("".join(lines))
    followers = mvlib("facets", file, "-k", 2).table("facets").terms
    assert sorted(map(sorted, followers)) == [["and"], ["car", "door"]]
