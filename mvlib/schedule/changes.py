"""What is new, gone, grown and moved between two results of a stage, from their tables."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from mvlib.clustering.positions import UNASSIGNED
from mvlib.corpus.files import files_in
from mvlib.corpus.gather import scatter
from mvlib.stages.job import Job
from mvlib.storage import Location

MAX_MOVES = 100
SIDES = "before", "after"

Groups = dict[int, dict[str, Any]]  # the rows of a table of them, by id


class Layout(NamedTuple):
    """Where a result says which group each item leads with."""

    items: str  # the table with a row per item
    id: str  # the column with the group's id, in both tables
    groups: str  # the table with a row per group

    def read_groups(self, table: Location) -> Groups:
        return {row[self.id]: row for row in table.read_table().to_pylist()}


def compare(
    job: Job, parent: Location, layout: Layout, before: Groups, after: Groups
) -> dict[str, Any]:
    """Between `parent` and the tables that the job has written. The join runs on the executors."""
    assert job.engine
    tables = parent / layout.items, job.result.place(layout.items)
    parts = [(s, file.location) for s, t in zip(SIDES, tables, strict=True) for file in files_in(t)]
    n_blocks = -(-len(parts) // 2)
    joined = job.engine.distribute(parts).regroup(_scatter, _flows, n_blocks, layout.id, n_blocks)
    flows: Counter[tuple[int | None, int | None]] = joined.sum(lambda flows: flows)

    items = Counter(dict.fromkeys(["new", "gone", "moved", "stayed"], 0))
    moves = []
    for (old, new), count in sorted(flows.items(), key=lambda flow: (-flow[1], str(flow[0]))):
        kind = (
            "new" if old is None else "gone" if new is None else "stayed" if old == new else "moved"
        )
        items[kind] += count
        if kind == "moved":
            moves.append({"from": old, "to": new, "items": count})
    groups = [_change(id, before.get(id), after.get(id)) for id in sorted(before | after)]
    return {"kind": layout.id, "items": dict(items), "groups": groups, "moves": moves[:MAX_MOVES]}


def _scatter(part: tuple[str, Location], id: str, n_blocks: int) -> Iterator[tuple[int, Any]]:
    side, file = part
    rows = file.read_table(["id", id])
    table = pa.table({"id": rows["id"].cast(pa.string()), side: rows[id].fill_null(UNASSIGNED)})
    return scatter(table, n_blocks)


def _flows(pieces: list[pa.Table]) -> Counter[tuple[int | None, int | None]]:
    """Items by their groups before and after; None where a result lacks the item."""
    schema = pa.schema({"id": pa.string()} | dict.fromkeys(SIDES, pa.int32()))
    rows = pa.concat_tables([schema.empty_table(), *pieces], promote_options="default")
    items = rows.group_by("id", use_threads=False).aggregate([(side, "max") for side in SIDES])
    pairs = items.group_by([f"{side}_max" for side in SIDES]).aggregate([([], "count_all")])
    return Counter({(old, new): n for old, new, n in zip(*pairs.to_pydict().values(), strict=True)})


def _change(id: int, old: dict[str, Any] | None, new: dict[str, Any] | None) -> dict[str, Any]:
    before, after = (round(group["size"]) if group else 0 for group in (old, new))
    if not (old and new):
        change = "new" if new else "gone"
    elif old.get("parent") != new.get("parent"):
        change = "moved"
    else:
        change = "grown" if after > before else "shrunk" if after < before else "same"
    name = (new or old or {})["name"]
    return {"id": id, "name": name, "change": change, "before": before, "after": after}
