"""Subjects of noisy pages, through the interfaces that users have."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

from mvlib import MPCA, Clusterer, Taxonomy, cli, load
from mvlib.report.parts import PREPROCESSING_TITLES
from tests.clustering.planted import WORDS, planted_pages
from tests.preprocess import noise
from tests.preprocess.corpora import multilingual_pages

COUNTED_AS = {
    "markup": "pages_with_markup",
    "links": "pages_with_markup",
    "footers": "site_lines",
    "cookie banner": "notices",
    "mirrors": "copies",
    "spam": "copies",
    "error pages": "error_pages",
}


@pytest.fixture(scope="module")
def clean():
    return planted_pages(300, tagged=0)


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """Two languages, with several kinds of noise."""
    pages = noise.with_footers(noise.with_markup(multilingual_pages(de=90, en=60)))
    pages = noise.with_error_pages(noise.with_mirrors(pages, 2, 5))
    pages.to_parquet(file := tmp_path_factory.mktemp("crawl") / "pages.parquet")
    return file


@pytest.mark.parametrize("kind", noise.NOISES)
def test_noise_is_no_subject_and_in_no_name(mvlib, tmp_path, clean, kind):
    pages = noise.NOISES[kind](clean)
    pages.to_parquet(file := tmp_path / "pages.parquet")
    result = mvlib("cluster", file, "-k", 4, "--export", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows.text.tolist() == pages.text.tolist()
    assert nmi(clean.label, rows.cluster[: len(clean)]) == 1
    assert set(np.concatenate(result.table("clusters").terms)) <= set(WORDS)
    title = PREPROCESSING_TITLES[COUNTED_AS[kind]]
    assert result.metrics[COUNTED_AS[kind]] > 0
    assert title in result.summary
    assert title in (result.folder / "report.html").read_text()


def test_mirrors_name_their_original_and_error_pages_have_no_group(mvlib, tmp_path, clean):
    pages = noise.with_error_pages(noise.with_mirrors(clean, 1, 100))
    pages.to_parquet(file := tmp_path / "pages.parquet")
    fit = mvlib("taxonomy", file)
    for result in fit, mvlib("apply", fit.folder, file):
        rows = result.table("assignments").set_index("id")
        mirrors, errors = (rows[rows.index.str.contains(kind)] for kind in ("mirror", "error"))
        assert rows.copy_of.dropna().to_dict() == dict.fromkeys(mirrors.index, clean.id[0])
        assert set(mirrors.node) == {rows.node[clean.id[0]]}
        assert (set(errors.node), set(errors.status), len(errors)) == ({-1}, {"error page"}, 100)


def test_a_further_view_of_text_is_cleaned_but_kept_whole(mvlib, tmp_path, clean):
    notes = noise.with_markup(planted_pages(300, seed=1)).text
    clean.assign(extra=notes).to_parquet(file := tmp_path / "pages.parquet")
    result = mvlib("cluster", file, "-k", 4, "--views", "extra", "--keep", "extra")
    assert set(load(result.folder).model_.space.views["extra"].names) <= set(WORDS)
    assert sorted(result.table("assignments").extra) == sorted(notes)


@pytest.mark.spark
def test_spark_agrees_with_threads(mvlib, spark, crawl):
    from mvlib.ml import Taxonomy

    expected = mvlib("taxonomy", crawl).table("assignments")
    pd.testing.assert_frame_equal(
        mvlib("taxonomy", crawl, "--engine", "spark").table("assignments"), expected
    )
    frame = spark.read.parquet(str(crawl))
    model = Taxonomy(statusCol="why", languageCol="code").fit(frame)
    both = expected.merge(model.transform(frame).toPandas(), on="id")
    assert both.path_x.fillna("").equals(both.path_y.fillna(""))
    assert both.language.equals(both.code)
    assert (both.status == "error page").equals(both.why == "error page")


def test_a_scheduled_run_agrees_with_the_command(mvlib, tmp_path, crawl):
    config, head = tmp_path / "run.toml", f'output = "out"\n[input]\npaths = ["{crawl}"]\n'
    for stages in "[bigrams]", "[taxonomy]":  # the second run loads the first one's pages
        config.write_text(head + stages)
        cli.main(["run", str(config)])
    (table,) = (tmp_path / "out").glob("**/taxonomy/assignments")
    pd.testing.assert_frame_equal(
        pd.read_parquet(table), mvlib("taxonomy", crawl).table("assignments")
    )


def strangers():
    """Pages of a fifth subject, which share only the common words with the first four."""
    return planted_pages(500, n_subjects=5, tagged=0, seed=2)[4::5]


@pytest.mark.parametrize("estimator", [Clusterer(4), Taxonomy(), MPCA(4)])
def test_pages_unlike_the_fit_are_unfamiliar_and_keep_a_group(clean, estimator):
    estimator.fit(clean)
    assert (estimator.assign(planted_pages(400, seed=1)).status == "ok").mean() >= 0.95
    assert (estimator.assign(strangers()).status == "unfamiliar").mean() >= 0.9
    assert estimator.predict(strangers()).min() >= 0


def test_apply_gives_the_unfamiliar_share_and_a_strength_to_match(mvlib, tmp_path, clean):
    clean.to_parquet(tmp_path / "fit.parquet")
    pd.concat([planted_pages(100, seed=1), strangers()]).to_parquet(tmp_path / "new.parquet")
    fit = mvlib("cluster", tmp_path / "fit.parquet", "-k", 4)
    placed = mvlib("apply", fit.folder, tmp_path / "new.parquet")
    rows = placed.table("assignments")
    share = (rows.status == "unfamiliar").mean()
    assert placed.metrics["unfamiliar_share"] == share == pytest.approx(0.5, abs=0.05)
    assert f"({share:.1%})" in placed.summary
    strengths = rows.groupby("status").strength.median()
    assert strengths["unfamiliar"] < 0.1 < 0.7 < strengths["ok"]


def test_the_fits_own_outliers_are_familiar(clean):
    pages = pd.concat([clean, strangers()[:2]])
    assert set(Clusterer(4).fit(pages).assign(pages).status) == {"ok"}
