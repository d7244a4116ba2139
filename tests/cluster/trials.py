"""A driver that puts the engine through trials on a cluster, and writes what it saw as JSON."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from pyspark import SparkContext
from scipy import sparse

import mvlib
from mvlib.engine import shipping
from mvlib.engine.blocks import stack_rows
from mvlib.engine.keys import hash_integers
from mvlib.engine.spark import SparkEngine, SparkShards
from mvlib.errors import MvlibError
from mvlib.mpca.fit import check_capacity, fit_mpca, item_stats
from mvlib.mpca.items import Items
from mvlib.results.probe import check_from_executors
from mvlib.settings.facets import MpcaSettings
from mvlib.storage import Location

N_ITEMS, N_TERMS, N_FACETS = 512, 100, 1500
MODEL_BYTES = 4 * N_TERMS * N_FACETS


def refusal(check, *arguments):
    try:
        return check(*arguments)
    except MvlibError as error:
        return str(error)


def probes(engine, folder):
    own = Location.of("/proc/self/cwd")  # another folder in each process, like an unshared disk
    (own / "input").write_bytes(b"text")
    out, shared_input = Location.of(folder / "probed"), Location.of(folder / "input")
    with mock.patch.object(mvlib, "__version__", "99"):
        other_version = refusal(check_from_executors, engine, out, [])
    return {
        "other version": other_version,
        "shared": refusal(check_from_executors, engine, out, [shared_input]),
        "unshared input": refusal(check_from_executors, engine, out, [own / "input"]),
        "unshared output": refusal(check_from_executors, engine, own / "probed", []),
    }


def fitted_omega(engine, n_blocks, passes):
    counts = np.random.default_rng(0).poisson(0.2, (N_ITEMS, N_TERMS)).astype(np.float32)
    rows = Items(hash_integers(np.arange(N_ITEMS)), sparse.csr_array(counts))
    items = engine.distribute([rows]).regroup(
        lambda rows: ((n, rows[n::n_blocks]) for n in range(n_blocks)), stack_rows, n_blocks
    )
    check_capacity(engine, N_TERMS, N_FACETS)
    settings = MpcaSettings(max_passes=passes, entropic_weight=0.1)
    return fit_mpca(items, item_stats(items), N_FACETS, settings, seed=0).model.omega


def fitted_despite_a_kill(engine, marker):
    """In the third sum, a task kills its own executor, with the blocks that it holds."""
    plain_sum, calls = SparkShards.sum, iter(range(1000))

    def fatal_sum(shards, function, *shared):
        def fatal(block, *shared):
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return function(block, *shared)
            next(p for p in psutil.Process().parents() if p.name() == "java").kill()
            os._exit(1)

        return plain_sum(shards, fatal if next(calls) == 2 else function, *shared)

    with mock.patch.object(SparkShards, "sum", fatal_sum):
        return fitted_omega(engine, n_blocks=8, passes=3)


def long_fit(engine, folder):
    """Disk use and plan depth, after 20 and 200 iterations."""
    # Three blocks are added by a shuffle, which is slower, so only one iteration in ten does that.
    three, four = (engine.distribute([range(n)]).regroup(enumerate, sum, n) for n in (3, 4))
    model, seen = np.ones(MODEL_BYTES // 8), []
    for iteration in range(1, 201):
        blocks = four if iteration % 10 else three
        model = blocks.sum(lambda block, model: model / 4, model)
        if iteration in (20, 200):
            depth = blocks._rdd.toDebugString().count(b"\n")
            seen.append({"bytes": sum(map(_size, folder.rglob("*"))), "depth": depth})
    return seen


def _size(file):
    try:
        return file.stat().st_size if file.is_file() else 0
    except FileNotFoundError:
        return 0


def main(folder):
    context = SparkContext(appName="trials")
    context.setLogLevel("ERROR")
    seen = {"without mvlib": refusal(shipping.check_imports, context, 2)}
    engine = SparkEngine(context, partitions=2)
    seen |= probes(engine, folder)
    seen["long fit"] = long_fit(engine, folder / "scratch")
    omegas = {
        "undisturbed": fitted_omega(engine, n_blocks=8, passes=3),
        "narrow": fitted_omega(engine, n_blocks=256, passes=1),
        "wide": fitted_omega(SparkEngine(context, partitions=200), n_blocks=256, passes=1),
        "killed": fitted_despite_a_kill(engine, folder / "killed"),
    }
    context.stop()
    np.savez(folder / "omegas.npz", **omegas)
    (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
