"""Tables and matrices in the forms that mvlib's inner parts take."""

import numpy as np

from mvlib.engine import ThreadEngine
from mvlib.engine.blocks import shard_rows
from mvlib.engine.keys import hash_integers
from mvlib.settings.sources import PageSettings
from mvlib.sources import tables
from mvlib.sources.columns import Columns


def _reading(columns, optional):
    settings = PageSettings(paths=[])
    return settings, Columns.of_pages(settings, columns, optional)


def page_table(table, columns=(), optional_columns=()):
    """A page for each row."""
    settings, wanted = _reading(columns, optional_columns)
    return tables.page_table(tables.as_batch(table, wanted), settings, wanted)


def pages_from_table(table, columns=()):
    """Sharded pages, on threads."""
    settings, wanted = _reading(columns, ())
    return tables.shard_batch(ThreadEngine(), tables.as_batch(table, wanted), settings, wanted)


def keys_for(matrix):
    return hash_integers(np.arange(matrix.shape[0]))


def sharded(kind, matrix):
    """The rows of a matrix as blocks of `kind`, such as Points or Items."""
    return shard_rows(ThreadEngine(), kind(keys_for(matrix), matrix))[0]
