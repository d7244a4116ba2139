"""Sources that vanish and return, and the ids and names of their groups."""

import shutil
from contextlib import nullcontext

import pandas as pd
import pytest

from mvlib.errors import InputShrank
from mvlib.schedule.shrinkage import check_sources
from tests.clustering.planted import planted_pages
from tests.schedule.site import CLUSTER
from tests.schedule.test_matching import STAGES, ids_by_subject, pages_about

GROUPS = {"cluster": "clusters", "page_facets": "facets", "taxonomy": "nodes"}


def add_source(site, name, pages):
    (site.input / name).mkdir(exist_ok=True)
    site.add(f"{name}/pages", pages)


def take_away(site, name):
    (site.input / name / "pages.jsonl").unlink()


def give_names(site, stage, names):
    lines = (f'{id} = "{name}"' for id, name in names.items())
    (site.folder / "names.toml").write_text("\n".join([f"[{stage}]", *lines]))


def names_of(site, stage):
    groups = site.table(stage, GROUPS[stage])
    return dict(zip(groups.iloc[:, 0], groups.name, strict=True))


@pytest.mark.parametrize("how", ["emptied", "removed", "truncated"])
def test_a_vanished_source_stops_the_run(site, how):
    site.configure("")
    add_source(site, "large", planted_pages(400))
    add_source(site, "small", planted_pages(40, seed=1))
    site.run()
    published, file = site.latest, site.input / "small/pages.jsonl"
    if how == "truncated":
        file.write_text("")
    elif how == "emptied":
        file.unlink()
    else:
        shutil.rmtree(file.parent)
    add_source(site, "large/2027", planted_pages(8, seed=2))
    assert f"9% of the input is now empty or gone: {file.parent}" in site.refusal(status=3)
    assert site.latest == published
    site.run("--allow-shrink")
    assert len(site.table("ingest", "pages")) == 408


DAYS = {f"/in/2026/12/{day}/part": 1000 + day for day in range(25, 32)}
SITES = {f"/in/site-{a}{b}/pages": 100 for a in "abcdefghij" for b in "abcdefghij"}
LOGS = {"/in/old": 900, "/in/current": 300, "/in/new/b": 200, "/in/archive/a": 100}


@pytest.mark.parametrize(
    ("before", "n_removed", "changes", "stops"),
    [
        (DAYS, 1, {"/in/2027/01/01/part": 300}, False),
        (DAYS, 3, {"/in/2027/01/01/part": 2000}, True),
        (DAYS, 7, {"/in/renamed/part": 7000}, False),
        (SITES, 40, {}, True),
        (SITES, 2, {}, False),
        (LOGS, 0, {"/in/current": 0}, True),
        (LOGS, 0, {"/in/current": 0, "/in/monday": 330}, False),
        (LOGS, 0, {"/in/new/b": None, "/in/archive/b": 200}, False),
        (LOGS | DAYS, 0, {"/in/old": 0, "/in/2027/01/01/part": 1000}, True),
    ],
)
def test_losses_add_up_and_moves_are_none(before, n_removed, changes, stops):
    now = dict([*before.items()][n_removed:]) | changes
    with pytest.raises(InputShrank) if stops else nullcontext():
        check_sources(before, {name: n for name, n in now.items() if n is not None}, ["/in"])


def test_a_linked_source_whose_disk_is_empty_stops_the_run(site):
    site.configure("")
    site.add("a")
    (mount := site.folder / "mount").mkdir()
    (site.input / "linked").symlink_to(mount)
    add_source(site, "linked", planted_pages(100, seed=1))
    site.run()
    take_away(site, "linked")
    assert "in/linked" in site.refusal(status=3)


def test_a_rolling_window_and_a_source_that_is_no_longer_asked_for_pass(site):
    site.configure("")
    for day in range(5):
        add_source(site, f"day={day}", planted_pages(40, seed=day))
        if day >= 3:
            shutil.rmtree(site.input / f"day={day - 3}")
        site.run()
    site.file.write_text(site.file.read_text().replace('"in"', '"in/day=3", "in/day=4"'))
    site.run()
    assert len(site.table("ingest", "pages")) == 80


@pytest.mark.parametrize("stage", STAGES)
def test_ids_and_names_come_back_with_their_pages(site, stage):
    def configure(k):
        site.configure(f"{STAGES[stage]}k = {k}", 'keep_runs = 2\nnames = "names.toml"')

    configure(4)
    give_names(site, stage, {})
    add_source(site, "stays", pages_about([0, 1, 2], 0))
    add_source(site, "leaves", leaving := pages_about([3], 1))
    site.run()
    first = ids_by_subject(site, stage)
    give_names(site, stage, names := {id: f"Mine {subject}" for subject, id in first.items()})
    site.run()
    last_whole = site.out / site.latest["run"]

    take_away(site, "leaves")
    configure(3)
    for night in range(3):
        add_source(site, f"night {night}", pages_about([0], 10 + night, each=5))
        site.run("--allow-shrink")
        assert first[3] not in names_of(site, stage)
    assert (last_whole / "run.json").exists()

    add_source(site, "leaves", leaving)
    configure(4)
    site.run()
    assert ids_by_subject(site, stage) == first
    assert names_of(site, stage).items() >= names.items()


@pytest.mark.parametrize("stage", ["cluster", "taxonomy"])
def test_a_name_leaves_a_group_that_swallows_others_and_returns_when_they_part(site, stage):
    site.add("a", pages_about([0, 1, 2, 3, 4, 5], 0))
    give_names(site, stage, {})
    found = []
    for k in 6, 2, 6:
        site.configure(f"{STAGES[stage]}k = {k}", 'names = "names.toml"')
        site.run()
        found.append(site.groups(stage))
        give_names(site, stage, {id: f"Mine {id}" for id in found[0].unique()})
    for id in set(found[0]) & set(found[1]):
        before, after = found[0] == id, found[1] == id
        assert (before & after).sum() > (before | after).sum() / 2
    assert (found[2] == found[0]).mean() > 0.98


def test_the_run_that_was_rolled_back_to_is_not_pruned(site):
    site.configure("", "keep_runs = 2")
    site.add("a")
    site.run()
    good = site.out / site.latest["run"] / "run.json"
    site.add("b", seed=1)
    site.run()
    shutil.copy(good, site.out / "latest.json")
    site.add("b", seed=2)
    site.run()
    assert good.exists()


@pytest.mark.parametrize("name", ["rows.csv", "rows.txt"])
def test_rows_put_on_top_of_a_file_without_ids_are_new_and_move_no_others(site, name):
    old, new = planted_pages(300, on_topic=0.8), planted_pages(10, on_topic=0.8, seed=1)
    old = pd.concat([old, old[:5]])
    site.configure(f"{CLUSTER}k = 4", input="lines = true")
    for rows in old, pd.concat([new, old]):
        rows.text.to_csv(site.input / name, index=False, header=name.endswith("csv"))
        site.run()
    expected = {"new": 10, "gone": 0, "moved": 0, "stayed": 305}
    assert site.metrics("cluster")["changes"]["items"] == expected
