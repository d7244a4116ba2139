"""Addition in one fixed order.

Block results are added as the leaves of a binary tree over block positions. A task adds whatever
whole subtrees it holds, so the grouping of blocks into tasks cannot change a bit of the total,
and rounding error grows only with the logarithm of the number of blocks.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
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
    """Return the sum of consecutive subtotals that cover every block."""
    return functools.reduce(add, (subtotal.value for subtotal in add_subtrees(subtotals)))


def count_elements(value: Any) -> int:
    """Count the numbers in a result's arrays, which have the same shapes for every block."""
    if (fields := _fields(value)) is not None:
        return sum(map(count_elements, fields))
    return value.size if isinstance(value, np.ndarray) and value.ndim else 0


def cut(value: Any, n_slices: int) -> Iterator[Any]:
    """Cut a result into slices that can be added separately. Non-arrays go in the first slice."""
    if fields := _fields(value):
        for slices in zip(*(cut(field, n_slices) for field in fields), strict=True):
            yield _like(value, slices)
    elif isinstance(value, np.ndarray) and value.ndim:
        yield from np.array_split(value, n_slices)
    else:
        yield value
        yield from [None] * (n_slices - 1)


def join(slices: Sequence[Any]) -> Any:
    """Join the slices from `cut` into one result."""
    if _fields(first := slices[0]):
        return _like(first, map(join, zip(*map(_fields, slices), strict=True)))
    return np.concatenate(slices) if isinstance(first, np.ndarray) and first.ndim else first


def add(left: Any, right: Any) -> Any:
    """Add two results, field by field."""
    if (fields := _fields(left)) is not None:
        return _like(left, map(add, fields, _fields(right)))
    return None if left is None else left + right


def _fields(value: Any) -> Any:
    """Return the parts of a tuple or a plain dict, or else None. A Counter has its own `+`."""
    return value if isinstance(value, tuple) else value.values() if type(value) is dict else None


def _like(template: Any, fields: Iterable[Any]) -> Any:
    if isinstance(template, dict):
        return dict(zip(template, fields, strict=True))
    return getattr(template, "_make", tuple)(fields)
