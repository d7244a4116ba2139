"""One writer at a time, on stores and mounts that have no file locks."""

import errno
import fcntl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mvlib.errors import OutputBusy
from mvlib.results import lock
from mvlib.storage.hdfs import Hdfs
from mvlib.storage.objects import Bucket
from tests.storage.servers import UNANSWERED, Forwarder


@pytest.fixture(autouse=True)
def _quick_leases_everywhere(monkeypatch):
    def no_locks(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.2)


def assert_busy(folder):
    with pytest.raises(OutputBusy, match="Another run"), lock.locked(folder):
        pass


def test_a_lease_holds_while_it_is_renewed_and_lapses_when_not(root):
    (root / lock.LEASE / "dead").write_bytes(b"process 1 on elsewhere")
    with lock.locked(root) as confirm:
        assert_busy(root)
        confirm()
    assert not (root / lock.LEASE).children()


def test_a_run_learns_that_its_lease_was_taken_over(root):
    with lock.locked(root) as confirm:
        (root / lock.LEASE / "rival").write_bytes(b"process 1 on elsewhere")
        with pytest.raises(OutputBusy, match="took over"):
            confirm()
    assert (root / lock.LEASE).children() == ["rival"]


def test_of_runs_that_start_together_one_at_most_is_let_in(root):
    start, all_tried = threading.Barrier(4), threading.Barrier(4, timeout=60)

    def is_let_in(_):
        start.wait()
        try:
            with lock.locked(root):
                all_tried.wait()
                return True
        except OutputBusy:
            all_tried.wait()
            return False

    with ThreadPoolExecutor(4) as pool:
        n_let_in = sum(pool.map(is_let_in, range(4)))
    assert n_let_in == 1 or (n_let_in == 0 and not isinstance(root.store, Bucket))


@pytest.mark.parametrize("root", ["hdfs"], indirect=True)
def test_a_lease_has_no_gap_where_a_move_is_a_delete_and_a_rename(root, monkeypatch):
    def slow_move(store, path, target):
        store.delete(target)
        time.sleep(0.1)
        store.filesystem.move(path, target)

    monkeypatch.setattr(Hdfs, "move", slow_move)
    with lock.locked(root) as confirm:
        for _ in range(6):
            assert_busy(root)
        confirm()


def test_a_lease_is_won_though_the_answer_to_its_write_is_lost(remote):
    faults = iter([UNANSWERED])
    remote.proxy.fault = lambda method, path: next(faults, None) if method == "PUT" else None
    with lock.locked(remote.root) as confirm:
        assert_busy(remote.root)
        confirm()


def test_a_store_without_conditional_writes_or_bulk_deletes_has_a_lease_too(connect, monkeypatch):
    def ask(handler, path, headers, body, ask=Forwarder.ask):
        is_lacking = "if-none-match" in handler.headers or "?delete" in path
        return (501, [], b"") if is_lacking else ask(handler, path, headers, body)

    monkeypatch.setattr(Forwarder, "ask", ask)
    with lock.locked(root := connect("s3").root) as confirm:
        assert_busy(root)
        confirm()
    assert not root.children()
