"""The table of each facet's term probabilities, in files of bounded size."""

import numpy as np
import pyarrow as pa

from mvlib.engine import ThreadEngine
from mvlib.mpca.model import Model
from mvlib.stages.job import Job

MIN_WRITTEN_PROBABILITY = 1e-9
PROBABILITIES_PER_FILE = 2**22


def write_components(job: Job, model: Model, ids: np.ndarray, terms: list[str]) -> None:
    n_files = min(model.omega.size // PROBABILITIES_PER_FILE + 1, model.n_facets)
    ranges = np.array_split(np.arange(model.n_facets, dtype=np.int32), n_files)
    on_driver = ThreadEngine().distribute(ranges)
    shared = model.omega, ids, pa.array(terms)
    job.result.write_shards("components", on_driver, _components, *shared)


def _components(
    facets: np.ndarray, omega: np.ndarray, ids: np.ndarray, terms: pa.Array
) -> pa.Table:
    probabilities = omega[:, facets].T
    rows, columns = np.nonzero(probabilities >= MIN_WRITTEN_PROBABILITY)
    values = probabilities[rows, columns].astype(float)
    return pa.table(
        {"facet": ids[facets[rows]], "term": terms.take(columns), "probability": values}
    )
