import re

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from mvlib import MPCA, Clusterer, Taxonomy
from mvlib.features.page_map import lay_out
from mvlib.report import render
from mvlib.report.content import Card, Cards, Item, Plot, Report, Table
from mvlib.report.plots import draw_plot
from tests.clustering.planted import planted_pages


def test_a_report_too_large_is_cut_to_size_and_keeps_no_broken_link(monkeypatch):
    monkeypatch.setattr(render, "MAX_BYTES", 150_000)
    pages = {"Pages": [Item.page("https://example.org/" + "x" * 10**5, "y" * 10**4)]}
    cards = [Card(f"c{n}", "name", "", {}, pages) for n in range(500)]
    line = np.arange(1, 10**5), np.sqrt(np.arange(1, 10**5))
    sections = [
        Table("Links", ["Card"], [[card.link] for card in cards[::10]]),
        Cards("Cards", cards),
        Plot("Plot", "x", "y", {"line": line}),
    ]
    page = render.render_html(Report(sections=sections))
    assert 100_000 < len(page.encode()) <= 150_000
    assert page.count("Only the first are shown") == 1
    assert "#c0" in page
    assert set(re.findall(r'href="#([^"]+)', page)) <= set(re.findall(r' id="([^"]+)', page))


@pytest.mark.parametrize(
    ("values", "is_log", "labels"),
    [
        ([1, 2, 3], False, "1 2 3"),
        ([-0.31, 0.29], False, "-0.3 -0.2 -0.1 0 0.1 0.2 0.3"),
        ([5, 5, np.nan], False, "5"),
        ([0, 1, 5000], True, "1 10 100 1,000"),
        ([20, 200], True, "20 50 100 200"),
        ([3, 4], True, "3 4"),
        ([], False, "0 1"),
    ],
)
def test_axes_are_marked_at_round_values(values, is_log, labels):
    drawing = draw_plot(Plot("", "x", "y", {"line": (values, values)}, "", is_log, is_log))
    assert [label for _, label in drawing.x_ticks] == labels.split()


def test_points_lie_on_the_ticks_of_their_values():
    drawing = draw_plot(Plot("", "x", "y", {"line": ([1, 10, 1000], [0, 2, 3])}, log_x=True))
    across, up = ({label: place for place, label in ticks} for ticks in drawing[:2])
    assert drawing.lines["line"][1] == pytest.approx([across["10"], up["2"]])


def test_on_the_map_a_pages_neighbours_are_of_its_own_group():
    groups = np.arange(600) % 12
    points = np.eye(30)[groups] + np.random.default_rng(0).normal(0, 0.1, (600, 30))
    places = lay_out(points, seed=0)
    assert (places.min(), places.max()) == (0, 1)
    guesser = KNeighborsClassifier().fit(places[:300], groups[:300])
    assert guesser.score(places[300:], groups[300:]) > 0.95


@pytest.mark.parametrize("n_points", [0, 1, 2, 3, 40])
def test_few_or_identical_pages_still_get_places(n_points):
    assert np.isfinite(lay_out(np.ones((n_points, 3)), seed=0)).sum() == 2 * n_points


@pytest.mark.parametrize("model", [Clusterer(2), Taxonomy(2, depth=1)])
def test_a_notebook_shows_a_fitted_models_names_as_text(model):
    assert type(model).__name__ in model._repr_html_()
    model.fit(planted_pages(40, 2).assign(tags=[["<i>"], ["<u>"]] * 20))
    shown = model._repr_mimebundle_()["text/html"]
    assert "of 40 pages" in shown
    assert "&lt;u&gt;" in shown
    assert not re.search("<(u|i|script|style)>", shown)


def test_a_notebook_shows_facets_by_their_columns_names():
    counts = pd.DataFrame(9 * np.eye(2)[np.arange(20) % 2], columns=["cat", "dog"])
    shown = MPCA(2).fit(counts)._repr_html_()
    assert "<td>cat</td>" in shown
    assert "<td>dog</td>" in shown
