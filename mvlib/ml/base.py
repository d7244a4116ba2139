"""What the stages share: Params made from the declared settings, and saving without pickle."""

import os
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal, Self, TypeVar, get_origin

import numpy as np
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException
from pyspark.ml import Model, util
from pyspark.ml.param import Param, Params, TypeConverters

from mvlib.engine.frames import replace_folder
from mvlib.errors import MvlibError
from mvlib.models import files
from mvlib.models.registry import Kind
from mvlib.settings.base import Settings, value_type

StageClass = TypeVar("StageClass", bound=type)

BYTES_PER_SAVED_ROW = 2**24


def camel_case(setting: str) -> str:
    first, *rest = setting.split("_")
    return first + "".join(map(str.title, rest))


def params(*groups: type[Settings], **own: tuple[Any, str]) -> Callable[[StageClass], StageClass]:
    """Give a stage a Param, a getter and a setter per setting, and per `name=(default, help)`."""
    declared = {name: (*pair, type(pair[0] or "")) for name, pair in own.items()}
    for group in groups:
        for name, field in group.model_fields.items():
            declared[camel_case(name)] = field.default, str(field.description), value_type(field)

    def declare(stage: Any) -> Any:
        stage._defaults = stage._defaults | {name: param[0] for name, param in declared.items()}
        for name, (_, help, kind) in declared.items():
            suffix = name[0].upper() + name[1:]
            setattr(stage, name, Param(Params._dummy(), name, help, partial(_convert, kind)))
            setattr(stage, f"get{suffix}", lambda self, name=name: self.getOrDefault(name))
            setattr(stage, f"set{suffix}", lambda self, value, n=name: self._set(**{n: value}))
        return stage

    return declare


def _convert(kind: Any, value: Any) -> Any:
    """Convert a Param's value to a plain one, which Spark can save, or raise TypeError."""
    kind, value = get_origin(kind) or kind, value.item() if isinstance(value, np.generic) else value
    if kind is Any:  # an encoder, which may be an object
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if kind is list:
        return TypeConverters.toListString([value] if isinstance(value, str) else list(value))
    if kind in (str, Literal) or value == "off":
        return TypeConverters.toString(value)
    return TypeConverters.toInt(value) if kind is int else TypeConverters.toFloat(value)


class Stage(Params, util.DefaultParamsReadable, util.DefaultParamsWritable):
    """An estimator or a model. Its Params are keyword arguments."""

    _kind: ClassVar[Kind]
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

    def _settings(self, **overrides: Any) -> Any:
        """Check the Params, and return them as the kind's settings."""
        names = {name: camel_case(name) for name in self._kind.settings.model_fields}
        values = {name: self.getOrDefault(own) for name, own in names.items() if self.hasParam(own)}
        return self._kind.settings.checked(values | overrides, camel_case)

    def write(self) -> "_Writer":
        return _Writer(self)


class FittedStage(Stage, Model):
    """Adapts a fitted model of mvlib's, `model`."""

    model: Any

    @classmethod
    def of(cls, estimator: Stage, model: Any) -> Self:
        stage = estimator._copyValues(cls()._resetUid(estimator.uid))
        stage.model = model
        if encoder := model.parameters.get("encoder"):  # Spark could not save an object
            stage._set(encoder=encoder)
        return stage

    @classmethod
    def read(cls) -> "_Reader":
        return _Reader(cls)


class _Writer(util.DefaultParamsWriter):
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
            content = files.serialise(self.instance.model)
            starts = range(0, len(content), BYTES_PER_SAVED_ROW)
            rows = [(start, content[start : start + BYTES_PER_SAVED_ROW]) for start in starts]
            frame = self.sparkSession.createDataFrame(rows, "start long, content binary")
            frame.write.parquet(f"{path}/{files.STAGE_DATA}")


class _Reader(util.DefaultParamsReader):
    """Reads a saved stage through Spark, and any other saved model as `mvlib.load` does."""

    cls: Any

    def load(self, path: str) -> Any:
        try:
            stage = super().load(path)
            rows = sorted(self.sparkSession.read.parquet(f"{path}/{files.STAGE_DATA}").collect())
        except (AnalysisException, Py4JJavaError):
            stage, model = self.cls(), files.read_model(files.find_model(path)).model
            settings = ((camel_case(name), value) for name, value in model.settings)
            stage._setDefault(**{name: value for name, value in settings if stage.hasParam(name)})
        else:
            model = files.deserialise(b"".join(row.content for row in rows), path).model
        files.check_kind(model, self.cls._kind, path)
        stage.model = model
        return stage
