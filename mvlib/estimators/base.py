"""What the estimators share: parameters as settings, threads, saving, and a notebook summary."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

import mvlib
from mvlib.engine import ThreadEngine
from mvlib.models.base import PageModel
from mvlib.models.files import check_kind, find_model, read_model, serialise
from mvlib.models.registry import Kind
from mvlib.report.content import Report
from mvlib.report.render import render_fragment
from mvlib.storage import Location


def load(path: Any) -> Any:
    """Return the fitted estimator of a result folder, a scheduled stage, or a saved model."""
    model, attributes = read_model(find_model(path))
    estimator = getattr(mvlib, model.kind.estimator)()
    estimator._adopt(model)
    settings = model.settings.model_dump(exclude_unset=True)
    if isinstance(model, PageModel):
        settings |= {name: value for name, value in model.roles.settings.items() if value}
    spelt = {estimator._spell(name): value for name, value in settings.items()}
    estimator.set_params(**{name: spelt[name] for name in spelt.keys() & estimator.get_params()})
    vars(estimator).update(attributes)
    return estimator


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """Adapts a kind of model, `model_`. The dataclass fields are scikit-learn's parameters."""

    _kind: ClassVar[Kind]
    _parameter_names: ClassVar[dict[str, str]] = {}  # of settings that are named otherwise here

    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    def save(self, path: Any) -> None:
        """Write one .npz file, with no pickle in it, to a path or URI."""
        check_is_fitted(self)
        attributes = {name: _storable(value) for name, value in vars(self).items()}
        model = attributes.pop("model_")
        attributes["random_state"] = model.settings.seed
        attributes.pop("encoder", None)  # it may be an object; the settings have its name
        Location.of(path).write_bytes(serialise(model, attributes))

    @classmethod
    def load(cls, path: Any) -> Self:
        """Do as `mvlib.load` does, but refuse a model of another kind."""
        check_kind((estimator := load(path)).model_, cls._kind, Location.of(path))
        return estimator

    def _adopt(self, model: Any) -> None:
        """Set the fitted attributes that follow from a model."""
        self.model_ = model

    def _settings(self, **overrides: Any) -> Any:
        """Check the parameters, and return them as the kind's settings."""
        settings = {own: name for name, own in self._parameter_names.items()}
        values = {settings.get(name, name): value for name, value in self.get_params().items()}
        return self._kind.settings.checked(values | {"seed": self._seed()} | overrides, self._spell)

    def _spell(self, setting: str) -> str:
        return "random_state" if setting == "seed" else self._parameter_names.get(setting, setting)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer) and self.random_state >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _engine(self) -> ThreadEngine:
        return ThreadEngine(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None)

    def _summary(self) -> Report:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_().get("text/html", "")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": render_fragment(self._summary())}


def _storable(value: Any) -> Any:
    return value.astype(str) if isinstance(value, np.ndarray) and value.dtype == object else value
