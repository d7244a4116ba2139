"""Addition in one fixed order.

Block results are added as the leaves of a binary tree over block positions. A task adds whatever
whole subtrees it holds, so the grouping of blocks into tasks cannot change a bit of the total,
and rounding error grows only with the logarithm of the number of blocks.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Subtotal(NamedTuple):
    """The sum over blocks `start` to `start + length`."""

    start: int
    length: int
    value: Any


def add_subtrees(subtotals: Iterable[Subtotal]) -> list[Subtotal]:
    """Add siblings among consecutive subtotals, until none are left."""
    stack: list[Subtotal] = []
    for right in subtotals:
        while stack and stack[-1].length == right.length and right.start // right.length % 2:
            left = stack.pop()
            right = Subtotal(left.start, 2 * left.length, add(left.value, right.value))
        stack.append(right)
    return stack


def total(subtotals: Iterable[Subtotal]) -> Any:
    """The sum of consecutive subtotals that cover every block."""
    return functools.reduce(add, (subtotal.value for subtotal in add_subtrees(subtotals)))


def count_elements(value: Any) -> int:
    """In the result's arrays, which have the same shapes for every block."""
    if isinstance(value, tuple):
        return sum(map(count_elements, value))
    return value.size if isinstance(value, np.ndarray) and value.ndim else 0


def cut(value: Any, n_slices: int) -> Iterator[Any]:
    """Slices of a result that can be added apart. What is no array travels in the first."""
    if isinstance(value, tuple):
        for fields in zip(*(cut(field, n_slices) for field in value), strict=True):
            yield _like(value, fields)
    elif isinstance(value, np.ndarray) and value.ndim:
        yield from np.array_split(value, n_slices)
    else:
        yield value
        yield from [None] * (n_slices - 1)


def join(slices: list[Any]) -> Any:
    """Undo `cut`."""
    first = slices[0]
    if isinstance(first, tuple):
        return _like(first, (join(list(fields)) for fields in zip(*slices, strict=True)))
    return np.concatenate(slices) if isinstance(first, np.ndarray) and first.ndim else first


def add(left: Any, right: Any) -> Any:
    """Add two results, field by field."""
    if isinstance(left, tuple):
        return _like(left, map(add, left, right))
    return None if left is None else left + right


def _like(template: tuple[Any, ...], fields: Iterable[Any]) -> tuple[Any, ...]:
    return getattr(template, "_make", tuple)(fields)
