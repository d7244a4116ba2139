"""Sharded blocks of rows, on Spark or on threads, behind one small interface."""

from mvlib.engine.shards import Engine, Shards
from mvlib.engine.threads import ThreadEngine

__all__ = ["Engine", "Shards", "ThreadEngine"]
