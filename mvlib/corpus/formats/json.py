"""JSON Lines."""

import json
from collections.abc import Iterator

from mvlib.corpus.reading import Reading, Row


def read(reading: Reading) -> Iterator[Row]:
    for number, line in reading.lines():
        if line.strip():
            try:
                yield Row(number, json.loads(line), len(line))
            except ValueError as fault:
                reading.damaged(number, str(fault))
