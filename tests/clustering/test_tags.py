import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mvlib.engine.blocks import stack_rows
from mvlib.kcca.completion import LEAK
from mvlib.settings.text import TermSettings
from mvlib.tags import selection
from mvlib.tags.graph import fit_tag_graph
from tests.blocks import pages_from_table
from tests.clustering.planted import planted_pages
from tests.kcca import reference


@pytest.fixture
def tags(mvlib, tmp_path):
    def run(action, pages, *options):
        pages.to_parquet(tmp_path / "pages.parquet")
        return mvlib("tags", action, tmp_path / "pages.parquet", *options)

    return run


def test_predicted_tags_are_those_of_the_pages_subject(tags):
    pages = pd.concat([planted_pages(), pd.DataFrame([{"id": "blank", "text": ""}])])
    predictions = tags("predict", pages, "--top", 2).table("predictions").merge(pages, on="id")
    assert set(predictions.id) == set(pages.id)
    assert predictions[predictions.id == "blank"].status.tolist() == ["no usable words"]
    suggested = predictions[predictions.status == "ok"]
    assert (suggested.tag.str[3] == suggested.label.str[-1]).all()
    assert suggested.groupby("id").score.is_monotonic_decreasing.all()
    assert not any(row.tag in row.tags for row in suggested.dropna().itertuples())


def test_a_tag_that_the_text_mentions_comes_first(tags):
    pages = planted_pages(tagged=1)
    mentions = pages.index % 7 == 0
    pages.loc[mentions, "text"] += " about harbours"
    pages["tags"] = [
        [*own, "harbour"] if m else own for own, m in zip(pages.tags, mentions, strict=True)
    ]
    pages.loc[300:, "tags"] = None
    best = tags("predict", pages, "--top", 1).table("predictions").set_index("id").tag
    assert (best[pages.id[300:]] == "harbour").tolist() == mentions[300:].tolist()


def test_selection_goes_to_the_untagged_subjects_and_spreads_over_them(tags):
    pages = planted_pages(600, n_subjects=6, tagged=1, on_topic=0.9)
    pages.loc[pages.index % 6 >= 3, "tags"] = None
    pages.loc[300:, "tags"] = None
    chosen = tags("select", pages, "--budget", 3).table("selection").merge(pages, on="id")
    assert sorted(chosen.label) == ["subject 3", "subject 4", "subject 5"]
    assert chosen["rank"].tolist() == [1, 2, 3]


def test_rank_one_updates_choose_what_solving_afresh_would():
    pages = pages_from_table(planted_pages(80, tagged=0.3)).shards
    graph = fit_tag_graph(pages, TermSettings(), 0)
    rows = stack_rows(graph.rows.collect(lambda block: block))
    links, tagged = rows.main.toarray().astype(float), rows.tags.toarray()
    known, degrees = tagged.any(axis=1), links.sum(axis=0)
    mean = tagged[known].mean(axis=0)
    kernel = links / np.where(degrees > 0, degrees, 1) @ links.T
    chances = (mean + reference.complete(kernel, tagged[known] - mean, known, LEAK)).clip(0, 1)
    variance, Z = (chances * (1 - chances)).sum(axis=1), links[~known]

    def risk(system):
        return np.trace(Z @ np.linalg.pinv(system) @ Z.T)

    system, expected = np.diag((1 + LEAK) * degrees) - Z.T @ Z, {}
    for _ in range(5):
        gains = variance * [
            risk(system) - risk(system + np.outer(z, z) / selection.NOISE) for z in Z
        ]
        gains[list(expected)] = 0
        best = gains.argmax()
        expected[best] = gains[best]
        system = system + np.outer(Z[best], Z[best]) / selection.NOISE
    keys, gains = selection.select_pages(graph, 5, 0)
    assert np.array_equal(keys, rows.keys[~known][list(expected)])
    assert_allclose(gains, list(expected.values()), rtol=1e-4)


def test_a_page_with_only_a_rare_tag_is_not_selected(tags):
    pages = planted_pages(40).assign(tags=[[f"own{n}"] if n > 2 else None for n in range(40)])
    assert set(tags("select", pages, "--budget", 9).table("selection").id) == set(pages.id[:3])


def test_selection_works_before_any_page_is_tagged(tags):
    pages = planted_pages(tagged=0, on_topic=0.9)
    assert tags("select", pages, "--budget", 4).table("selection").merge(pages).label.is_unique


def test_a_tag_given_at_random_is_the_least_relevant_however_common(tags):
    pages = planted_pages(1000, tagged=1)
    rng = np.random.default_rng(0)
    pages["tags"] = [[*own, *["toread"] * (2 * (rng.random() < 0.3))] for own in pages.tags]
    scores = tags("relevance", pages).table("relevance").set_index("tag")
    assert scores.index[-1] == "toread"
    assert (
        scores.uses["toread"]
        == 2 * scores.pages["toread"]
        == pages.tags.explode().eq("toread").sum()
    )
    assert scores.agreement["toread"] < 0.05 < 0.5 < scores.agreement[:-1].min()


def test_predicting_without_any_tags_is_refused(refusal, tmp_path):
    planted_pages(20, tagged=0).to_parquet(tmp_path / "pages.parquet")
    assert "--tags FILE" in refusal("tags", "predict", tmp_path / "pages.parquet")
