"""A command, `mvlib run`, an estimator and a Spark stage all make, save and use one model."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mvlib as library
from mvlib.errors import MvlibError
from mvlib.models.registry import BY_COMMAND
from mvlib.settings.base import flag
from tests.clustering.planted import WORDS, planted_pages
from tests.schedule.site import Site

SCHEMA = "id string, title string, text string, tags string"
# By command: the settings, the estimator's names for them, and the section of a run's file.
CASES = {
    "facets": ({"k": 3, "max_passes": 2}, {"n_components": 3, "max_iter": 2}, "page_facets"),
    "cluster": ({"k": 3, "method": "bag"}, {"n_clusters": 3, "method": "bag"}, "cluster"),
    "taxonomy": ({"k": 3, "leaves": 6}, {"n_top": 3, "leaves": 6}, "taxonomy"),
}


def untidy_pages(n_pages, seed):
    """With titles, a site's menu, tags in strings, a blank page, a copy and a shared id."""
    pages = planted_pages(n_pages, 3, seed=seed)
    pages = pd.DataFrame(
        {
            "id": f"https://a.example/{seed}/" + pages.id,
            "title": pages.text.str.split().str[0],
            "text": " ".join(WORDS[200:230]) + "\n" + pages.text,
            "tags": [", ".join(f"my {tag}" for tag in tags or []) or None for tags in pages.tags],
        }
    )
    pages.loc[1, ["title", "text", "tags"]] = pages.loc[0, ["title", "text", "tags"]]
    pages.loc[2, ["title", "text", "tags"]] = "", "", None
    return pages.assign(id=pages.id.mask(pages.index == 3, pages.id[4]) if not seed else pages.id)


def on_spark(spark, pages):
    rows = pages.astype(object).where(pages.notna(), None).to_numpy().tolist()
    return spark.createDataFrame(rows, SCHEMA)


def contents(value):
    """A model's arrays, tables and numbers, as plain values."""
    if dataclasses.is_dataclass(value):
        return {f.name: contents(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: contents(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return list(map(contents, value))
    if sparse.issparse(value):
        return value.toarray().tolist()
    return getattr(value, "to_pylist", getattr(value, "tolist", lambda: value))()


def test_every_kind_of_model_has_a_case():
    assert CASES.keys() == BY_COMMAND.keys()


@pytest.mark.spark
@pytest.mark.parametrize("command", CASES)
def test_four_interfaces_make_one_model_and_each_uses_what_any_saved(
    command, mvlib, spark, tmp_path, capsys
):
    from mvlib import ml
    from mvlib.ml.base import camel_case

    kind, (settings, parameters, section) = BY_COMMAND[command], CASES[command]
    pages, new, site = untidy_pages(90, seed=0), untidy_pages(12, seed=1), Site(tmp_path, capsys)
    pages.to_parquet(site.input / "pages.parquet")
    new.to_parquet(tmp_path / "new.parquet")
    toml = f"[{section}]\n" + "".join(f"{key} = {value!r}\n" for key, value in settings.items())

    flags = [part for name, value in settings.items() for part in (flag(name), value)]
    saved = SimpleNamespace(estimator=tmp_path / "saved.npz", stage=tmp_path / "stage")
    saved.command = mvlib(command, site.input, *flags).folder
    site.configure(toml)
    site.run()
    saved.run = site.out / section
    getattr(library, kind.estimator)(**parameters).fit(pages).save(saved.estimator)
    stage = getattr(ml, kind.estimator)(**{camel_case(k): v for k, v in settings.items()})
    stage.fit(on_spark(spark, pages).repartition(3)).save(str(saved.stage))

    first = library.load(saved.command)
    expected = first.predict(new).tolist()
    assert len(set(expected)) > 3  # the three subjects, and -1 for the blank page
    for number, path in enumerate(vars(saved).values()):
        estimator = library.load(path)
        for part in {field.name for field in dataclasses.fields(first.model_)} - {"roles"}:
            ours, theirs = (contents(getattr(e.model_, part)) for e in (estimator, first))
            assert ours == theirs, f"{part} of {path}"
        assert estimator.predict(new).tolist() == expected
        assert estimator.get_params().items() >= parameters.items()

        applied = mvlib("apply", path, tmp_path / "new.parquet").table(kind.assignments)
        assert applied.set_index("id")[kind.group].fillna(-1)[new.id].tolist() == expected

        stage = getattr(ml, f"{kind.estimator}Model").load(str(path))
        placed = stage.transform(on_spark(spark, new)).toPandas()
        if command == "facets":
            assert_allclose(np.stack(placed.facets), first.transform(new))
        else:
            assert placed[kind.group].tolist() == expected
        if command == "taxonomy":
            paths = applied.set_index("id").path[new.id]
            assert placed.path.fillna("").tolist() == paths.fillna("").tolist()

        # Another seed would number the groups anew, so equal ids come from the saved model.
        site = Site(tmp_path / f"started{number}", capsys)
        pages.to_parquet(site.input / "pages.parquet")
        site.configure(f"{toml}start_from = {str(path)!r}", top="seed = 7")
        site.run()
        started = library.load(site.out)
        assert set(started.model_.ids) >= set(expected) - {-1}
        assert np.mean(started.predict(new) == expected) > 0.9


@pytest.mark.spark
def test_kernel_cca_passes_between_the_estimator_and_the_stage(spark, refusal, tmp_path):
    from mvlib import ml

    X = np.random.default_rng(0).normal(size=(60, 4))
    frame = spark.createDataFrame([(x, x[:2]) for x in X.tolist()], ["features", "tags"])
    library.KCCA(2).fit(X, X[:, :2]).save(file := tmp_path / "kcca.npz")
    ml.KCCA(nComponents=2).fit(frame).save(str(tmp_path / "stage"))
    for path in file, tmp_path / "stage":
        projections = ml.KCCAModel.load(str(path)).transform(frame).toPandas().projection
        assert_allclose(np.stack(projections), library.load(path).transform(X), atol=1e-8)
    assert "model of matrices" in refusal("apply", file, file)


@pytest.mark.spark
def test_params_take_numpy_values_and_a_model_keeps_its_estimators_uid(spark, tmp_path):
    from pyspark.ml import Pipeline

    from mvlib import ml

    stage = ml.MPCA(k=np.int64(2), alpha=np.float32(0.5), stopWords=("a",), maxPasses=1)
    counts = spark.createDataFrame([([1.0, 0.0],), ([0.0, 2.0],)], "features array<double>")
    Pipeline(stages=[stage]).fit(counts).save(str(tmp_path / "pipeline"))
    (folder,) = (tmp_path / "pipeline/stages").iterdir()
    model = ml.MPCAModel.load(str(folder))
    assert (model.uid, model.getK(), model.getStopWords()) == (stage.uid, 2, ["a"])
    assert_array_equal(library.load(folder).components_, model.components)
    with pytest.raises(MvlibError, match="under stages/"):
        library.load(tmp_path / "pipeline")
    with pytest.raises(TypeError, match='param "k"'):
        ml.Taxonomy(k="four")
    with pytest.raises(MvlibError, match="another kind of model: MPCA"):
        ml.ClustererModel.load(str(folder))
