"""One page per id, by a rule that does not depend on the order of files or rows."""

import itertools
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.corpus.ledger import CONFLICT, Ledger
from mvlib.corpus.records import CAPTURED, IS_DOCUMENT, POSITION, SOURCE, USER
from mvlib.corpus.tags import TAG_LIST

COPY = "repeated id, same text"
EARLIER = "repeated id, earlier capture"


def settle_repeats(records: pa.Table, ledger: Ledger) -> pa.Table:
    """The records sorted by id, keeping of each id the latest capture, then the longest text."""
    order = pc.sort_indices(records["id"]).to_numpy()
    ids = records["id"].take(order)
    is_first = np.r_[True, pc.not_equal(ids[1:], ids[:-1]).to_numpy()][: len(ids)]
    if is_first.all():
        return records.take(order)

    is_alone = is_first & np.r_[is_first[1:], True]
    repeated = order[~is_alone]
    rows = records.take(repeated).to_pylist()
    winners, tags = [], []
    for _, group in itertools.groupby(zip(rows, repeated, strict=True), lambda pair: pair[0]["id"]):
        *losers, (winner, number) = sorted(group, key=lambda pair: _merit(pair[0]))
        winners.append(number)
        tags.append(_pool_tags([winner, *(row for row, _ in reversed(losers))]))
        for row, _ in losers:
            if row["text"] == winner["text"]:
                ledger.set_aside[COPY] += 1
            else:
                # A crawl revisits pages by design. Dated rows may share an id by chance.
                is_revisit = row[IS_DOCUMENT] and _moment(row) < _moment(winner)
                reason = EARLIER if is_revisit else CONFLICT
                ledger.reject(row[SOURCE], row[POSITION], reason, row["id"])
    column = records.column_names.index("tags")
    settled = records.take(winners).set_column(column, "tags", pa.array(tags, TAG_LIST))
    return pa.concat_tables([records.take(order[is_alone]), settled]).sort_by("id")


def _merit(row: dict[str, Any]) -> tuple[float, int, str, str]:
    rest = [item for item in row.items() if item[0] not in ("text", SOURCE, POSITION)]
    filled = sorted((name, str(value)) for name, value in rest if value is not None)
    return _moment(row), len(row["text"]), row["text"], f"{len(filled):09}{filled}"


def _moment(row: dict[str, Any]) -> float:
    """When a record was captured. A date such as 01/02/2024 could be either of two, so is none."""
    captured = row[CAPTURED] or ""
    try:
        if captured.replace(".", "", 1).isdecimal():
            return float(captured)
        moment = datetime.fromisoformat(captured)
    except ValueError:
        return -np.inf
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _pool_tags(rows: list[dict[str, Any]]) -> list[str] | None:
    """Each user's latest tags, added up. `rows` come latest first; a mere copy adds nothing."""
    by_user: dict[str | None, Counter[str]] = defaultdict(Counter)
    latest: dict[str | None, float] = {}
    for row in rows:
        if row["tags"] and latest.setdefault(row[USER], _moment(row)) == _moment(row):
            by_user[row[USER]] |= Counter(row["tags"])
    return sorted(sum(by_user.values(), Counter()).elements()) or None
