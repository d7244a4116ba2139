"""The check that a facet model fits in the engine's memory."""

from mvlib.engine import Engine
from mvlib.engine.capacity import check_memory

BYTES_PER_PROBABILITY = 4


def check_capacity(engine: Engine, n_terms: int, n_facets: int, setting: str = "-k") -> None:
    check_memory(
        engine,
        BYTES_PER_PROBABILITY * n_terms * n_facets,
        f"{n_facets:,} facets of {n_terms:,} terms",
        lambda share: f"Lower {setting} to {int(share * n_facets):,}, keep fewer terms",
    )
