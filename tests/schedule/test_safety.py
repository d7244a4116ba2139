"""Kills, rivals, shrinking input and pruning."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest

from mvlib.errors import OutputBusy
from mvlib.results import checkpoints, lock
from mvlib.schedule import run
from mvlib.schedule.output import Output
from mvlib.storage import Location
from tests.schedule.site import CLUSTER, EVERY_STAGE, assert_same_tables


class Killed(BaseException):
    pass


@pytest.fixture
def kill_before(monkeypatch):
    """Stop all changes to storage from the nth on, as if the process had died there."""

    def arm(n, matching=""):
        monkeypatch.undo()
        monkeypatch.setattr(checkpoints, "SAVING_SHARE", float("inf"))
        count, is_dead = itertools.count(), []

        def guarded(change):
            def method(place, *arguments):
                if is_dead or (matching in place.path and next(count) == n):
                    is_dead.append(True)
                    raise Killed
                return change(place, *arguments)

            return method

        for name in "write_bytes", "delete":
            monkeypatch.setattr(Location, name, guarded(getattr(Location, name)))

    return arm


def second_night(site, stages):
    """Each night's tables. The output is left as it was after the first."""
    site.configure(stages, "keep_runs = 1")
    site.add("a", n_pages=200)
    site.run()
    first = site.tables()
    shutil.copytree(site.out, site.folder / "saved")
    site.add("b", n_pages=100, n_subjects=5, seed=1)
    site.run()
    second = site.tables()
    restore(site)
    return first, second


def restore(site):
    shutil.rmtree(site.out)
    shutil.copytree(site.folder / "saved", site.out)


def test_a_kill_before_any_write_loses_nothing(site, kill_before):
    first, second = second_night(site, "")
    published = site.latest
    for n in itertools.count():
        kill_before(n)
        try:
            site.run()
            break
        except Killed:
            assert_same_tables(site.tables(), first if site.latest == published else second)
        kill_before(-1)
        site.run()
        assert_same_tables(site.tables(), second)
        assert len(os.listdir(site.out / "runs")) == 1
        restore(site)
    assert n > 15


def test_a_run_that_is_killed_after_every_few_checkpoints_ends_as_an_undisturbed_one(
    site, kill_before, capsys
):
    _, second = second_night(site, EVERY_STAGE)
    log = ""
    for _ in range(200):
        kill_before(3, ".npz")
        try:
            site.run()
            break
        except Killed:
            log += capsys.readouterr().err
    assert_same_tables(site.tables(), second)
    assert all(f"checkpoint of the {name}" in log for name in ("passes", "space", "centres"))
    assert "Stage bigrams was finished by an earlier attempt" in log


def test_a_checkpoint_of_other_input_is_dropped(site, kill_before):
    _, second = second_night(site, "[page_facets]\nk = 4")
    site.add("c", seed=2)
    kill_before(2, "passes.npz")
    with pytest.raises(Killed):
        site.run()
    kill_before(-1)
    (site.input / "c.jsonl").unlink()
    site.run()
    assert "Resuming" not in site.log
    assert_same_tables(site.tables(), second)


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)])
def test_a_second_run_is_refused_until_the_first_is_dead(site, ending, status):
    site.configure(CLUSTER)
    site.add("a")
    with subprocess.Popen([sys.executable, "-m", "mvlib", "run", site.file]) as first:
        while not (site.out / ".mvlib.json").exists():
            assert first.poll() is None
            time.sleep(0.01)
        first.send_signal(signal.SIGSTOP)
        try:
            message = site.refusal(status=75)
        finally:
            first.send_signal(ending)
            first.send_signal(signal.SIGCONT)
    assert f"Another run (process {first.pid} on" in message
    assert first.returncode == status
    site.run()
    assert len(site.groups("cluster")) == 400


def test_two_commands_cannot_share_a_folder(site, refusal):
    site.add("a")
    with lock.locked(Location.of(site.out)):
        assert "Another run" in refusal("ingest", site.input, out=site.out)


def test_runs_on_s3_equal_local_ones(site, s3):
    bucket = Location.of(s3)
    remote = site.folder / "remote.toml"
    out, source = (bucket / "out").uri, (bucket / "in").uri
    remote.write_text(f'output = "{out}"\nkeep_runs = 1\n[input]\npaths = ["{source}"]\n{CLUSTER}')
    site.configure(CLUSTER)
    local = site.file
    for seed in range(2):
        site.add(f"{seed}", seed=seed)
        (bucket / f"in/{seed}.jsonl").write_bytes((site.input / f"{seed}.jsonl").read_bytes())
        for site.file in local, remote:
            summary = site.run("--engine", "threads")
    assert "parsed 1 of 2 files" in summary
    assert site.run().startswith("Nothing has changed")
    folder = (bucket / "out/latest.json").read_json()["stages"]["cluster"]
    found = (bucket / "out" / folder / "assignments").read_table().to_pandas()
    assert found.equals(site.table("cluster", "assignments"))
    assert len((bucket / "out/runs").children()) == 1


def test_shrunken_or_emptied_input_leaves_the_published_run(site):
    site.configure("[bigrams]")
    pages = site.add("a")
    site.run()
    published = site.latest
    site.add("a", pages[:100])
    assert "from 400 to 100 pages" in site.refusal(status=3)
    site.add("a", pages.assign(text="Not found"))
    assert "text bytes" in site.refusal(status=3)
    (site.input / "a.jsonl").unlink()
    assert "holds no files" in site.refusal(status=1)
    assert site.latest == published
    site.add("a", pages[:100])
    site.run("--allow-shrink")
    assert len(site.table("ingest", "pages")) == 100


def test_pruning_is_opt_in_and_spares_what_a_kept_run_refers_to(site):
    site.add("a")
    for size in 10, 20, 30:
        site.configure(f"[bigrams]\nvocab_size = {size}")
        site.run()
    (site.out / "runs" / "mine").mkdir()
    runs = sorted((site.out / "runs").iterdir())
    assert all((folder / "bigrams").is_dir() for folder in runs[:3])
    tables = site.tables()

    site.configure("[bigrams]\nvocab_size = 30", "keep_runs = 1")
    site.run()
    assert [folder.exists() for folder in runs] == [True, False, True, True]
    assert os.listdir(runs[0]) == ["ingest"]
    assert_same_tables(site.tables(), tables)


def test_a_folder_of_other_files_is_left_alone(site):
    site.configure("")
    site.add("a")
    (site.out / "runs").mkdir(parents=True)
    assert "did not write, such as runs" in site.refusal(status=1)
    assert os.listdir(site.out) == ["runs"]


def test_a_command_does_not_write_into_the_output_of_runs(site, refusal):
    site.configure("")
    site.add("a")
    site.run()
    assert "is the output of `mvlib run`" in refusal("ingest", site.input, out=site.out)
    assert "Its models are: none" in refusal("apply", site.out, site.input)


def test_losing_most_tags_counts_as_shrinking(site):
    site.configure("")
    pages = site.add("a", tagged=1)
    site.run()
    site.add("a", pages.rename(columns={"tags": "other"}))
    assert "from 400 to 0 tagged pages" in site.refusal(status=3)


def test_a_run_that_has_lost_its_lease_writes_no_further_stage(site, monkeypatch):
    def confirm():
        if list(site.out.glob("runs/*/ingest/manifest.json")):
            raise OutputBusy("taken over")

    monkeypatch.setattr(run, "locked", lambda folder: nullcontext(confirm))
    site.configure("[bigrams]")
    site.add("a")
    assert "taken over" in site.refusal(status=75)
    assert not list(site.out.glob("runs/*/bigrams"))


def test_a_failure_to_prune_does_not_fail_a_published_run(site, monkeypatch):
    def refuse(*arguments):
        raise PermissionError("not yours")

    monkeypatch.setattr(Output, "prune", refuse)
    site.configure("", "keep_runs = 1")
    site.add("a")
    assert "Wrote" in site.run()
    assert "Could not prune old runs: not yours" in site.log
