"""The model of kernel CCA on its own, which takes matrices in place of pages."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvlib.engine import Shards
from mvlib.kcca.fit import fit_ranked
from mvlib.kcca.model import KernelCCA
from mvlib.kcca.views import MAIN, Views
from mvlib.models.base import Model
from mvlib.models.registry import KERNEL_CCA
from mvlib.settings.cluster import KccaSettings
from mvlib.utils.packing import stored


@stored
class KccaModel(Model):
    kind = KERNEL_CCA
    cca: KernelCCA
    correlations: np.ndarray  # (n_components,)
    widths: dict[str, int]  # each view's number of columns

    @classmethod
    def fit(cls, rows: Shards[Views], settings: KccaSettings) -> Self:
        cca, correlations = fit_ranked(rows, settings, settings.seed)
        widths = rows.collect(lambda block: {n: view.shape[1] for n, view in block.views.items()})
        return cls(settings.model_dump(), {}, cca, correlations, widths[0])


def named_views(matrices: Sequence[Any]) -> dict[str, Any]:
    """Name what belongs to each view, given in order: the main one, then Y1, Y2 and so on."""
    return {f"Y{number}" if number else MAIN: matrix for number, matrix in enumerate(matrices)}
