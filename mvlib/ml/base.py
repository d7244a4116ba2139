"""What the stages share: Params made from the declared settings, and saving without pickle."""

import uuid
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

from pyspark.ml import Model
from pyspark.ml.param import Param, Params
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
)

from mvlib.engine.frames import replace_folder
from mvlib.errors import MvlibError
from mvlib.packing import pack, unpack
from mvlib.settings.base import Settings

Group = TypeVar("Group", bound=Settings)
StageClass = TypeVar("StageClass", bound=type)

BYTES_PER_SAVED_ROW = 2**24


def camel_case(setting: str) -> str:
    first, *rest = setting.split("_")
    return first + "".join(map(str.title, rest))


def params(*groups: type[Settings], **own: tuple[Any, str]) -> Callable[[StageClass], StageClass]:
    """Give a stage a Param, a getter and a setter per setting, and per `name=(default, help)`."""
    declared = own | {
        camel_case(name): (field.default, str(field.description))
        for group in groups
        for name, field in group.model_fields.items()
    }

    def declare(stage: Any) -> Any:
        stage._defaults = stage._defaults | {name: pair[0] for name, pair in declared.items()}
        for name, (_, help) in declared.items():
            suffix = name[0].upper() + name[1:]
            setattr(stage, name, Param(Params._dummy(), name, help))
            setattr(stage, f"get{suffix}", lambda self, name=name: self.getOrDefault(name))
            setattr(
                stage, f"set{suffix}", lambda self, value, name=name: self._set(**{name: value})
            )
        return stage

    return declare


class Stage(Params, DefaultParamsReadable, DefaultParamsWritable):
    """An estimator or a model. Its Params are keyword arguments."""

    _defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self._setDefault(**self._defaults)
        self.setParams(**values)

    def setParams(self, **values: Any) -> Self:
        if unknown := values.keys() - self._defaults.keys():
            raise MvlibError(
                f"{type(self).__name__} has no parameter {min(unknown)}. "
                f"It takes {', '.join(self._defaults)}."
            )
        return self._set(**values)

    def settings(self, group: type[Group]) -> Group:
        """The checked values of one group's Params."""
        values = {name: self.getOrDefault(camel_case(name)) for name in group.model_fields}
        return group.checked(values, camel_case)

    def write(self) -> "_Writer":
        return _Writer(self)


class FittedStage(Stage, Model):
    """A model. `fitted` is whatever `mvlib.packing` can store, built of `_stored_classes`."""

    _stored_classes: ClassVar[tuple[type, ...]]
    fitted: Any

    @classmethod
    def of(cls, estimator: Stage, fitted: Any) -> Self:
        model = estimator._copyValues(cls())
        model.fitted = fitted
        return model

    @classmethod
    def read(cls) -> "_Reader":
        return _Reader(cls)


class _Writer(DefaultParamsWriter):
    """Writes through Spark, so a path means what it means for any other stage."""

    def save(self, path: str) -> None:
        if not self.shouldOverwrite:
            self.saveImpl(path)
            return
        # MLWriter would delete the old model first, and lose it if writing then failed.
        draft = f"{path.rstrip('/')}.{uuid.uuid4().hex}"
        self.saveImpl(draft)
        replace_folder(self.sparkSession.sparkContext, draft, path)

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        if isinstance(self.instance, FittedStage):
            content = pack(self.instance.fitted)
            starts = range(0, len(content), BYTES_PER_SAVED_ROW)
            rows = [(start, content[start : start + BYTES_PER_SAVED_ROW]) for start in starts]
            frame = self.sparkSession.createDataFrame(rows, "start long, content binary")
            frame.write.parquet(f"{path}/data")


class _Reader(DefaultParamsReader):
    def load(self, path: str) -> Any:
        model = super().load(path)
        rows = sorted(self.sparkSession.read.parquet(f"{path}/data").collect())
        model.fitted = unpack(b"".join(row.content for row in rows), model._stored_classes, path)
        return model
