"""The migration from format 1, the only module that knows it.

Release 0.1.0 saved a model in three ways: a command's, whose settings and groups lay beside it in
its result; an estimator's, as its attributes; and a Spark stage's. Views went by position.
"""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from mvlib.clustering.partitions import NearestCentre
from mvlib.clustering.profiles import CLUSTER_SCHEMA
from mvlib.features.space import Space
from mvlib.kcca.views import MAIN
from mvlib.models.base import Model
from mvlib.models.clusters import ClusterModel
from mvlib.models.embedded import roles_for
from mvlib.models.facets import FacetModel
from mvlib.models.kcca import KccaModel, named_views
from mvlib.models.registry import CLUSTERS, FACETS, KERNEL_CCA, TAXONOMY, Kind
from mvlib.models.taxonomy import TaxonomyModel
from mvlib.mpca.kernels import Sweeps
from mvlib.mpca.profiles import FACET_SCHEMA, describe_terms
from mvlib.preprocess.boilerplate import Boilerplate
from mvlib.preprocess.chain import Preprocessor
from mvlib.preprocess.languages import Languages
from mvlib.results.folder import METRICS, read_manifest
from mvlib.sources.cells import conform
from mvlib.sources.columns import FIT_SETTINGS, ColumnRoles
from mvlib.storage import Location
from mvlib.taxonomy.nodes import NODE_SCHEMA
from mvlib.taxonomy.tree import ROOT
from mvlib.text.language import ENGLISH
from mvlib.text.terms import Terms
from mvlib.utils.packing import Packed, construct

RENAMED = {"Model": "TopicModel", "View": "SideFeatures", "SiteLines": "Boilerplate"}
RENAMED |= {"Lens": "LevelWeights", "lenses": "levels", "others": "sides"}
# The estimators' parameters that are named otherwise as settings.
PARAMETERS = {"n_clusters": "k", "n_top": "k", "random_state": "seed"}
PARAMETERS |= {"max_iter": "max_passes", "tol": "tolerance"}


class Old(SimpleNamespace):
    """An instance of a class of format 1, whose name is `old_class`."""


def migrate(packed: Packed, result: Location | None) -> tuple[Model, dict[str, Any]]:
    """Return the model, and the attributes of the estimator that saved it, if one did."""
    match old := packed.unpack(lambda name, fields: Old(old_class=name, **fields)):
        case (str(estimator), state):
            return _from_estimator(estimator, dict(state))
        case Old(old_class="ClusterModel" | "TaxonomyModel" | "SavedFacets"):
            return _from_command(old, result), {}
        case Old(old_class="FittedClusters"):
            return _clusters_or_tree(old.model, {"text_column": ["text"]}, {}, old.clusters), {}
        case Old(old_class="FittedFacets"):
            metrics = {"perplexity": old.perplexity, "facets_per_item": old.facets_per_item}
            return _facets(old, {}, metrics, None, not old.spellings), {}
        case Old(old_class="FittedKCCA"):
            return _kcca(old.model, {}, old.correlations, [old.main.width]), {}
    raise packed.damaged


def _from_command(old: Old, result: Location | None) -> Model:
    """Migrate a command's model. It places pages even if the files beside it are gone."""
    is_facets = old.old_class == "SavedFacets"
    kind = FACETS if is_facets else CLUSTERS if old.old_class == "ClusterModel" else TAXONOMY
    settings, metrics, groups = {}, {}, None
    if result:
        with suppress(FileNotFoundError, ValueError):
            settings = read_manifest(result)["settings"]
            metrics = (result / METRICS).read_json()
        with suppress(FileNotFoundError, ValueError):
            groups = (result / kind.groups).read_table()
    if is_facets:
        own = {name: getattr(old, name) for name in ("of", "supervised", "vocab_size", "alphabet")}
        takes_counts = old.of == "words" or (bool(metrics) and "site_lines" not in metrics)
        return _facets(old, settings | own, metrics, groups, takes_counts)
    return _clusters_or_tree(old, settings, metrics, groups)


def _from_estimator(name: str, state: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    old = state.pop("model_")
    settings = {PARAMETERS.get(key, key): value for key, value in state.items()}
    if name == "KCCA":
        widths = [state["n_features_in_"], *state.pop("y_widths_")]
        return _kcca(old, settings, state["correlations_"], widths), state
    if name == "MPCA":
        settings["facets_per_item"] = state["facets_per_item"] or "off"
        state["trace_"], named = _convert(state["trace_"], []), state.get("feature_names_in_")
        terms = [*map(str, range(len(old.omega)) if named is None else named)]
        columns = describe_terms(_convert(old, []), terms, None)
        columns["name"] = [*map(str, state.get("classes_", columns["name"]))]
        spellings = None if named is None else Terms.of_columns(terms).vocabulary
        whole = Old(model=old, spellings=spellings, site_lines=Boilerplate())
        facets = conform(pa.table(columns), FACET_SCHEMA)
        return _facets(whole, settings | {"k": state["n_components"]}, {}, facets, True), state
    for key in "text_column", "views", "drop_tags", "stop_words":
        settings[key] = [state[key]] if isinstance(state[key], str) else list(state[key])
    if name == "Clusterer":
        correlations = {view: list(values) for view, values in state.pop("_correlations")}
        metrics = {"held_out_correlations": correlations}
        return _clusters_or_tree(old, settings, metrics, state.pop("_clusters")), state
    records = state.pop("_records")
    rows = [(*fields, [id for id, _ in pages]) for *fields, pages in records]
    nodes = pa.table(list(map(list, zip(*rows, strict=True))), schema=NODE_SCHEMA)
    state["_snippets"] = {id: snippet for *_, pages in records for id, snippet in pages}
    return _clusters_or_tree(old, settings, {}, nodes), state


def _clusters_or_tree(old: Old, settings: dict, metrics: dict, groups: Any) -> Model:
    names = [MAIN]
    for view in old.space.views[1:]:  # one column could serve twice
        names.append(view.column + "'" * names.count(view.column))
    views = dict(zip(names, _convert(old.space.views, names), strict=True))
    space = Space(views, _convert(old.space.embedding, names), old.space.with_words)
    roles = roles_for(space, _roles(settings))
    shared = metrics, roles, _preprocessor(old.space.site_lines)
    ids = _ids(old)
    if old.old_class == "ClusterModel":
        groups = groups or conform(pa.table({"cluster": ids, "name": old.names}), CLUSTER_SCHEMA)
        partition = NearestCentre(old.centres)
        return ClusterModel(_known(CLUSTERS, settings), *shared, groups, None, space, partition)
    tree = _convert(old.tree, names)
    parents = pa.array(ids[tree.parents], mask=tree.parents == ROOT)
    nodes = pa.table({"node": ids, "parent": parents, "depth": tree.depths, "name": old.names})
    parameters = _known(TAXONOMY, settings) | {"leaves_per_page": old.leaves_per_page}
    groups = groups or conform(nodes, NODE_SCHEMA)
    return TaxonomyModel(parameters, *shared, groups, None, space, tree)


def _facets(old: Old, settings: dict, metrics: dict, groups: Any, takes_counts: bool) -> Model:
    topics = _convert(old.model, [])
    groups = groups or conform(pa.table({"facet": _ids(old), "name": old.names}), FACET_SCHEMA)
    shared = _roles(settings), _preprocessor(old.site_lines), groups, None
    terms = old.spellings and Terms.of_words(old.spellings["word"], old.spellings["term"])
    return FacetModel(_known(FACETS, settings), metrics, *shared, topics, terms, takes_counts)


def _kcca(old: Old, settings: dict[str, Any], correlations: Any, widths: list[int]) -> Model:
    cca = _convert(old, list(named_views(old.directions)))
    return KccaModel(_known(KERNEL_CCA, settings), {}, cca, correlations, named_views(widths))


def _preprocessor(site_lines: Old) -> Preprocessor:
    """Treat text as the model's own fit did. Only the pages' languages are new."""
    return Preprocessor((_convert(site_lines, []), Languages((ENGLISH,), {})))


def _ids(old: Old) -> np.ndarray:
    inherited = getattr(old, "inherited_ids", None)
    return np.arange(len(old.names), dtype=np.int32) if inherited is None else inherited


def _known(kind: Kind, settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in kind.settings.model_fields}


def _roles(settings: dict[str, Any]) -> ColumnRoles:
    return ColumnRoles({name: settings[name] for name in FIT_SETTINGS & settings.keys()})


def _convert(old: Any, views: list[str]) -> Any:
    """Rebuild the parts that have only changed their names, or now name their `views`."""
    if isinstance(old, tuple):
        return tuple(_convert(part, views) for part in old)
    if not isinstance(old, Old):
        return old
    fields = {RENAMED.get(name, name): _convert(part, views) for name, part in vars(old).items()}
    match name := fields.pop("old_class"):
        case "KernelCCA":
            for key in "means", "directions", "weights":
                fields[key] = dict(zip(views, fields[key], strict=False))
        case "Featuriser":
            fields["sides"] = dict(zip(views[1:], fields["sides"], strict=False))
        case "TextView":
            words = fields["vocabulary"]
            fields["vocabulary"] = Terms.of_words(words["word"], words["term"]).vocabulary
        case "Model":
            fields["sweeps"] = Sweeps(*fields["sweeps"])
    return construct(RENAMED.get(name, name), fields)
