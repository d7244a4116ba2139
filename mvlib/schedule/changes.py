"""What is new, gone, grown and moved between two results of a stage, from their tables."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mvlib.clustering.positions import UNASSIGNED
from mvlib.commands.job import Job
from mvlib.engine.keys import hash_strings
from mvlib.sources.listing import files_in
from mvlib.sources.shuffle import scatter
from mvlib.storage import Location
from mvlib.utils.ranking import ranks_among_equals

MAX_MOVES = 100
SIDES = "before", "after"
ROW_NUMBER = r":\d+$"  # as in file:row

Groups = dict[int, dict[str, Any]]  # the rows of a table of them, by id


def groups_by_id(table: pa.Table) -> Groups:
    return dict(zip(table.column(0).to_pylist(), table.to_pylist(), strict=True))


class Side(NamedTuple):
    """One of the two results: its table of items, and the pages that those stand for."""

    items: Location
    pages: Location | None


def compare(
    job: Job, sides: tuple[Side, Side], column: str, before: Groups, after: Groups
) -> dict[str, Any]:
    """Compare two results' items, on the executors, and their groups. `column` has group ids."""
    assert job.engine
    parts = [
        (name, file.location, side.pages and side.pages / file.label)
        for name, side in zip(SIDES, sides, strict=True)
        for file in files_in(side.items)
    ]
    n_blocks = -(-len(parts) // 2)
    joined = job.engine.distribute(parts).regroup(_scatter, _flows, n_blocks, column, n_blocks)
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
    return {"kind": column, "items": dict(items), "groups": groups, "moves": moves[:MAX_MOVES]}


def _scatter(
    part: tuple[str, Location, Location | None], id: str, n_blocks: int
) -> Iterator[tuple[int, Any]]:
    side, file, pages = part
    rows = file.read_table(["id", id])
    identities = _identities(rows["id"].cast(pa.string()), pages)
    return scatter(pa.table({"id": identities, side: rows[id].fill_null(UNASSIGNED)}), n_blocks)


def _identities(ids: pa.ChunkedArray, block: Location | None) -> pa.ChunkedArray:
    """Know a page by its text if its id is a row's number, which moves when rows are inserted."""
    is_numbered = pc.match_substring_regex(ids, ROW_NUMBER)
    if not (pc.any(is_numbered).as_py() and block and block.is_file()):
        return ids
    pages = block.read_table(["id", "text"])  # the same block of pages as the items' own
    digests = pa.array(hash_strings(pages["text"])).cast(pa.string())
    digests = digests.take(pc.index_in(ids, pages["id"].combine_chunks()))
    return pc.if_else(is_numbered, pc.coalesce(digests, ids), ids)


def _flows(pieces: list[pa.Table]) -> Counter[tuple[int | None, int | None]]:
    """Count items by their groups before and after, with None where a result lacks the item."""
    schema = pa.schema({"id": pa.string()} | dict.fromkeys(SIDES, pa.int32()))
    rows = pa.concat_tables([schema.empty_table(), *pieces], promote_options="default")
    # The nth copy of a text before is taken for its nth copy after.
    rows = rows.sort_by([(name, "ascending") for name in schema.names])
    texts = rows["id"].combine_chunks().dictionary_encode().indices.to_numpy()
    keys = 2 * texts + rows[SIDES[0]].is_null().to_numpy()
    rows = rows.append_column("copy", [ranks_among_equals(keys)])
    items = rows.group_by(["id", "copy"], use_threads=False).aggregate([(s, "max") for s in SIDES])
    pairs = items.group_by([f"{side}_max" for side in SIDES]).aggregate([([], "count_all")])
    return Counter({(old, new): n for old, new, n in zip(*pairs.to_pydict().values(), strict=True)})


def _change(id: int, old: dict[str, Any] | None, new: dict[str, Any] | None) -> dict[str, Any]:
    before, after = (round(group["size"] or 0) if group else 0 for group in (old, new))
    if not (old and new):
        change = "new" if new else "gone"
    elif old.get("parent") != new.get("parent"):
        change = "moved"
    else:
        change = "grown" if after > before else "shrunk" if after < before else "same"
    name = (new or old or {})["name"]
    return {"id": id, "name": name, "change": change, "before": before, "after": after}
