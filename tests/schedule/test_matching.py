"""Ids and names from one run to the next."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mvlib.models.matching import Overlap, Previous, steady_count
from mvlib.models.registry import CLUSTERS
from tests.clustering.planted import planted_pages
from tests.schedule.site import CLUSTER, assert_same_tables

STAGES = {
    "cluster": CLUSTER,
    "page_facets": "[page_facets]\n",
    "taxonomy": "[taxonomy]\ndepth = 1\n",
}


def pages_about(subjects, seed, each=80):
    pages = planted_pages(6 * each, n_subjects=6, on_topic=0.8, seed=seed)
    return pages[pages.label.isin([f"subject {subject}" for subject in subjects])]


def ids_by_subject(site, stage):
    labels = site.table("ingest", "pages").set_index("id").label
    shares = pd.crosstab(labels, site.groups(stage), normalize="index")
    assert shares.max(axis=1).min() > 0.95
    return {int(label[-1]): id for label, id in shares.idxmax(axis=1).items()}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("flags", [[], ["--fresh", "--seed", "1"]], ids=["warm", "fresh"])
def test_ids_follow_subjects_as_they_come_and_go(site, stage, flags):
    site.configure(f"{STAGES[stage]}k = 3")
    site.add("stays", pages_about([0, 1], 0))
    site.add("goes", pages_about([2], 1, each=120))
    site.run()
    first = ids_by_subject(site, stage)
    assert sorted(first.values()) == [0, 1, 2]

    (site.input / "goes.jsonl").unlink()
    site.add("grows", pages_about([1], 2))
    site.configure(f"{STAGES[stage]}k = 2")
    site.run(*flags)
    assert ids_by_subject(site, stage) == {0: first[0], 1: first[1]}
    changes = site.metrics(stage)["changes"]
    assert changes["items"] == {"new": 80, "gone": 120, "moved": 0, "stayed": 160}
    by_id = {group["id"]: group for group in changes["groups"]}
    assert (by_id[first[1]]["change"], by_id[first[2]]["change"]) == ("grown", "gone")
    assert by_id[first[2]]["name"] in (site.out / site.latest["run"] / "report.html").read_text()

    site.add("comes", pages_about([4], 3))
    site.configure(f"{STAGES[stage]}k = 3")
    site.run(*flags)
    assert ids_by_subject(site, stage) == {0: first[0], 1: first[1], 4: 3}
    assert site.metrics(stage)["changes"]["groups"][-1]["change"] == "new"


@pytest.mark.parametrize("stage", STAGES)
def test_a_subject_that_takes_another_s_place_does_not_take_its_id(site, stage):
    site.configure(f"{STAGES[stage]}k = 3")
    site.add("stays", pages_about([0, 1], 0))
    site.add("changes", pages_about([2], 1))
    site.run()
    first = ids_by_subject(site, stage)
    site.add("changes", pages_about([5], 2))
    site.run()
    assert ids_by_subject(site, stage) == {0: first[0], 1: first[1], 5: 3}


def test_a_new_subject_gets_a_cluster_when_k_is_left_to_the_data(site):
    site.configure(CLUSTER)
    site.add("old", pages_about([0, 1, 2], 0))
    site.run()
    first = ids_by_subject(site, "cluster")
    site.add("new", pages_about([3], 1))
    site.run()
    assert ids_by_subject(site, "cluster") == first | {3: 3}


def test_arbitrary_borders_stay_where_they_are(site):
    """Twelve clusters of four subjects: a fit from scratch would cut them elsewhere."""
    site.configure(f"{CLUSTER}k = 12\n[taxonomy]\nleaves = 16\n[page_facets]\nk = 8")
    site.add("old", n_pages=1000, on_topic=0.25, length=15)
    site.run()
    before = {stage: site.groups(stage) for stage in STAGES}
    n_passes = len(site.metrics("page_facets")["trace"])
    site.add("new", n_pages=100, on_topic=0.25, length=15, seed=1)
    site.run()
    for stage, groups in before.items():
        assert (site.groups(stage)[groups.index] == groups).mean() > 0.85, stage
    assert len(site.metrics("page_facets")["trace"]) < n_passes


def test_renaming_moves_nothing_and_names_outlast_refits(site, mvlib):
    names = site.folder / "names.toml"
    names.write_text("")
    stages = "".join(f"{section}k = 4\n" for section in STAGES.values())
    site.configure(stages, 'names = "names.toml"')
    site.add("a")
    site.run()
    site.add("b", seed=1, n_pages=40)
    site.run()
    before = site.tables()

    names.write_text("".join(f'[{stage}]\n2 = "<Mine>"\n99 = "Stray"\n' for stage in STAGES))
    assert "Your names for [99] fit no cluster" in site.run()
    after = site.tables()
    for tables in before, after:
        tables |= {key: t.drop(columns="name", errors="ignore") for key, t in tables.items()}
    assert_same_tables(after, before)

    site.add("c", seed=2, n_pages=40)
    site.run("--fresh")
    for stage, table in ("cluster", "clusters"), ("page_facets", "facets"), ("taxonomy", "nodes"):
        groups = site.table(stage, table)
        assert groups[groups.name == "<Mine>"].iloc[:, 0].tolist() == [2]
        assert "&lt;Mine&gt;" in (site.stage(stage) / "report.html").read_text()
    applied = mvlib("apply", site.stage("cluster"), site.input).table("assignments")
    pd.testing.assert_frame_equal(applied, site.table("cluster", "assignments"))


def test_ids_go_on_after_a_stage_was_switched_off(site):
    site.add("a", pages_about([0, 1, 2], 0))
    site.configure(f"{CLUSTER}k = 3", "keep_runs = 1")
    site.run()
    first = ids_by_subject(site, "cluster")
    site.configure("", "keep_runs = 1")
    site.run()
    assert list(site.latest["stages"]) == ["ingest"]
    site.add("b", pages_about([max(first, key=first.get)], 1))
    site.configure(f"{CLUSTER}k = 3", "keep_runs = 1")
    site.run()
    assert ids_by_subject(site, "cluster") == first


def test_the_facet_of_a_label_keeps_its_id(site):
    site.configure("[page_facets]\nsupervised = true")
    site.add("a", pages_about([2, 3], 0))
    site.run()
    site.add("b", pages_about([0], 1))
    site.run()
    facets = site.table("page_facets", "facets").set_index("name").facet
    assert facets.to_dict() == {"subject 2": 0, "subject 3": 1, "subject 0": 2}


def test_an_id_that_was_rolled_back_is_not_given_out_again(site):
    site.configure(CLUSTER)
    site.add("old", pages_about([0, 1, 2], 0))
    site.run()
    first, record = ids_by_subject(site, "cluster"), site.out / site.latest["run"] / "run.json"
    site.add("new", pages_about([3], 1))
    site.run()
    shutil.copy(record, site.out / "latest.json")
    site.add("new", pages_about([4], 1))
    site.run()
    assert ids_by_subject(site, "cluster") == first | {4: 4}
    (site.out / "latest.json").unlink()
    site.run()
    assert ids_by_subject(site, "cluster") == first | {4: 4}


def test_ids_outlast_new_embeddings_and_a_damaged_model(site):
    pages, rng = pages_about([0, 1, 2], 0), np.random.default_rng(0)
    subjects = pd.factorize(pages.label)[0]
    site.configure(f'{CLUSTER}k = 3\nvectors = "embedding"')
    found = []
    for width in 8, 8, 12:
        vectors = rng.normal(size=(3, width))[subjects] + rng.normal(0, 0.1, (len(pages), width))
        site.add("a", pages.assign(embedding=vectors.tolist()))
        site.run()
        found.append(ids_by_subject(site, "cluster"))
    (site.stage("cluster") / "model" / "clusters.npz").write_bytes(b"")
    site.configure(f"{CLUSTER}k = 3")
    assert "run with --fresh" in site.refusal(status=1)
    site.run("--fresh")
    assert found == [ids_by_subject(site, "cluster")] * 3


def test_ids_outlast_deleted_tables_and_a_deleted_model_stops_the_run(site):
    site.configure(f"{CLUSTER}k = 3")
    site.add("a", pages_about([0, 1, 2], 0))
    site.run()
    first = ids_by_subject(site, "cluster")
    for table in "embeddings", "assignments":
        shutil.rmtree(site.stage("cluster") / table)
    (site.stage("cluster") / "manifest.json").unlink()
    site.run()
    assert ids_by_subject(site, "cluster") == first
    shutil.rmtree(site.stage("cluster"))
    assert "damaged or gone" in site.refusal(status=1)
    site.run("--fresh")
    assert sorted(ids_by_subject(site, "cluster").values()) == [3, 4, 5]


def test_names_from_another_output_are_refused(site):
    (site.folder / "names.toml").write_text('[cluster]\n0 = "Cooking"')
    site.configure(CLUSTER, 'names = "names.toml"')
    site.add("a")
    assert "no such ids yet" in site.refusal(status=2)


def test_asking_for_more_leaves_gives_the_tree_of_a_first_run(site, mvlib):
    site.add("a", n_pages=1000)
    for leaves in 12, 20:
        site.configure(f"[taxonomy]\nleaves = {leaves}")
        site.run()
    first_run = mvlib("taxonomy", site.input, "--leaves", 20).table("nodes")
    assert sorted(site.table("taxonomy", "nodes")["size"]) == sorted(first_run["size"])


def matched_ids(old_members, new_members, old_terms, new_terms):
    old = pa.table({"cluster": range(len(old_terms)), "terms": list(map(list, old_terms))})
    previous = Previous(SimpleNamespace(kind=CLUSTERS, groups=old), next_id=100)
    groups = pa.table({"name": new_terms, "terms": list(map(list, new_terms))})
    members = np.eye(len(old_terms))[old_members], np.eye(len(groups))[new_members]
    return previous.match(groups, Overlap.of(*members)).ids.tolist()


def test_of_two_halves_of_a_group_the_larger_keeps_its_id():
    old, new = [0] * 10 + [1] * 4, [2] * 6 + [0] * 4 + [1] * 4
    assert matched_ids(old, new, ["abcd", "wxyz"], ["abef", "wxyz", "cdgh"]) == [100, 1, 0]


def test_one_common_term_does_not_make_a_match():
    assert matched_ids([0] * 5, [0] * 5, ["abcdefghij"], ["aqrstuvwxy"]) == [100]
    assert matched_ids([0] * 5, [0] * 5, ["abcdefghij"], ["abcstuvwxy"]) == [0]
    assert matched_ids([0] * 5, [0] * 5, [""], [""]) == [0]


def test_a_chosen_number_changes_only_when_it_is_clearly_off():
    assert [steady_count(wanted, 4) for wanted in (3.2, 3.4, 4.6, 4.9)] == [3, 4, 4, 5]
    assert [steady_count(wanted, 100) for wanted in (110, 120)] == [100, 120]
