"""A fitted model's summary in a notebook."""

from typing import Any

from mvlib.report.content import Report
from mvlib.report.render import render_fragment


class ShowsSummary:
    """For estimators, ahead of their other bases. Until it is fitted, one looks as any other."""

    def _summary(self) -> Report:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_().get("text/html", "")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return {"text/plain": repr(self), "text/html": render_fragment(self._summary())}
