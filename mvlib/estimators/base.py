"""What the estimators share: a seed, threads, and a file."""

from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mvlib.engine import ThreadEngine
from mvlib.errors import MvlibError
from mvlib.runs.models import read_model, write_model
from mvlib.settings.base import Settings
from mvlib.storage import Location

Group = TypeVar("Group", bound=Settings)


class Estimator(BaseEstimator):
    random_state: int | np.random.RandomState | None
    n_jobs: int | None
    _stored_classes: ClassVar[tuple[type, ...]]

    def save(self, path: Any) -> None:
        """Write one .npz file, with no pickle in it, to a path or URI."""
        check_is_fitted(self)
        state = {name: _storable(value) for name, value in vars(self).items()}
        state["random_state"] = self._seed()
        write_model(Location.of(path), (type(self).__name__, tuple(state.items())))

    @classmethod
    def load(cls, path: Any) -> Self:
        """Read what `save` wrote."""
        file = Location.of(path)
        saved = None if file.is_folder() else read_model(file, cls._stored_classes)
        if not isinstance(saved, tuple):
            raise MvlibError(f"{file} is no file from `save`. For a command's, use `mvlib apply`.")
        kind, state = saved
        if kind != cls.__name__:
            raise MvlibError(f"{file} holds a {kind}. Open it with {kind}.load.")
        loaded = cls()
        for name, value in state:
            setattr(loaded, name, value)
        return loaded

    def _checked(
        self, group: type[Group], overrides: dict[str, Any] | None = None, **own_names: str
    ) -> Group:
        """The parameters as validated settings. `own_names` are those that differ here."""

        def spell(setting: str) -> str:
            return own_names.get(setting, setting)

        values = {name: getattr(self, spell(name)) for name in group.model_fields}
        return group.checked(values | (overrides or {}), spell)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer) and self.random_state >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _engine(self) -> ThreadEngine:
        return ThreadEngine(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None)


def _storable(value: Any) -> Any:
    return value.astype(str) if isinstance(value, np.ndarray) and value.dtype == object else value
