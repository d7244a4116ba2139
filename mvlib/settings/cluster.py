"""Settings for kernel CCA, clustering and the work on tags."""

import os
from typing import Any, Literal, Self

from pydantic import field_serializer, field_validator, model_validator
from pydantic_core import PydanticCustomError

from mvlib.settings.base import SeedSettings, Settings, setting
from mvlib.settings.text import TermSettings

# The driver holds the centres of every restart, and a count per cluster and term.
MAX_CLUSTERS = 1000
AUTO = "auto"  # the encoder that suits the corpus's languages

KernelName = Literal["graph", "linear", "polynomial", "rbf"]
Strategy = Literal["kmeans", "uniform", "pgso"]
Method = Literal[
    "kcca", "words", "tags", "bag", "concatenation", "kpca", "kcca-kpca", "nearest-tags", "cca-lsa"
]


def name_of_encoder(encoder: Any) -> str | None:
    """Return the encoder as saved settings give it. An object is known by its class alone."""
    return encoder if isinstance(encoder, str | None) else f"<{type(encoder).__name__}>"


class KernelSettings(Settings):
    """Kernel CCA"""

    kernel: KernelName = setting(
        "graph", help="graph follows chains of similar pages; the others are the paper's."
    )
    n_landmarks: int = setting(
        1000, help="Landmarks per view; at least 3 per cluster are taken.", ge=1
    )
    landmarks: Strategy = setting(
        "kmeans", help="Random pages moved by k-means, left as they are, or Gram-Schmidt pivots."
    )
    n_components: int = setting(
        100, help="Canonical directions; at least 1 per cluster is taken.", ge=1
    )
    regularization: float = setting(
        0.3, help="The ridge, as a share of each view's top eigenvalue.", metavar="SHARE", ge=0
    )
    completion: Literal["graph", "laplacian", "none"] = setting(
        "graph",
        help="Complete missing tags on the landmark graph, on the kernel itself as the paper "
        "does, or fit to tagged pages alone.",
    )

    @model_validator(mode="after")
    def _has_a_kernel_to_complete_on(self) -> Self:
        if (self.completion, self.kernel) == ("laplacian", "graph"):
            raise ValueError("laplacian completion needs a kernel of linear, polynomial or rbf.")
        return self


class KccaSettings(KernelSettings, SeedSettings):
    """For kernel CCA on its own: the paper's kernel, and a ridge that favours correlation."""

    kernel: KernelName = setting("rbf", help="linear, polynomial, rbf or graph.")
    n_landmarks: int = setting(2000, help="Landmarks per view.", ge=1)
    landmarks: Strategy = setting("uniform", help="uniform, kmeans or pgso.")
    n_components: int = setting(10, help="Pairs of canonical directions.", ge=1)
    regularization: float = setting(0.01, help="The ridge, over the top eigenvalue.", ge=0)


class ViewSettings(Settings):
    """Views"""

    weighting: Literal["tfidf", "counts"] = setting("tfidf", help="How terms and tags are weighed.")
    views: list[str] = setting(
        [],
        help="Further columns of text, tag lists or vectors; any may have gaps.",
        metavar="COLUMN",
    )
    vectors: str | None = setting(
        None,
        help="A column of embeddings, which place the pages; words refine that.",
        metavar="COLUMN",
    )
    encoder: Any = setting(
        None,
        help="Learn from a sentence encoder: a hub name or a folder; alone, after INPUT, one "
        "that suits the languages. It needs mvlib[encoder].",
        metavar="MODEL",
        bare=AUTO,
    )
    drop_tags: list[str] = setting([], help="Tags to ignore, such as toread.", metavar="TAG")

    @field_validator("encoder")
    @classmethod
    def _names_an_encoder(cls, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return AUTO if value else None
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not (value.strip() if isinstance(value, str) else hasattr(value, "encode")):
            raise PydanticCustomError("encoder", "a name, a folder or an object with `encode`")
        return value

    @field_serializer("encoder")
    def _encoder_by_name(self, value: Any) -> str | None:
        return name_of_encoder(value)

    @model_validator(mode="after")
    def _has_one_source_of_vectors(self) -> Self:
        if self.encoder is not None and self.vectors:
            raise ValueError("An encoder makes vectors, so give it or a column of them, not both.")
        return self

    @property
    def columns(self) -> list[str]:
        """The input columns to read, apart from text and tags."""
        return list(dict.fromkeys(filter(None, [self.vectors, *self.views])))

    @property
    def learns_from(self) -> list[str]:
        """The columns of pages that a fit reads, apart from the text."""
        return ["tags", *self.columns]


class ClusterSettings(KernelSettings, ViewSettings):
    """Clusters"""

    k: int | None = setting(
        None, help="How many clusters; chosen from the data if unset.", ge=1, le=MAX_CLUSTERS
    )
    method: Method = setting("kcca", help="kcca, or one of the paper's baselines.")

    @model_validator(mode="after")
    def _encodes_for_the_default_method(self) -> Self:
        if self.encoder is not None and not self.is_on_graph:
            raise ValueError("An encoder serves the default method and kernel, not the paper's.")
        return self

    @property
    def has_kernel(self) -> bool:
        return self.method not in ("words", "tags", "bag", "concatenation")

    @property
    def is_on_graph(self) -> bool:
        """Whether the method is the default, and none of the paper's."""
        return (self.method, self.kernel) == ("kcca", "graph")


class ClusterModelSettings(ClusterSettings, TermSettings, SeedSettings):
    """All that decides a clustering."""


class CompareSettings(Settings):
    """Comparison"""

    k: int | None = setting(None, help="How many clusters; one per label if unset.", ge=1)
    repeats: int = setting(5, help="Runs of k-means behind each mean and deviation.", ge=1)
    max_pages: int = setting(20_000, help="Compare on a sample of at most this many pages.", ge=2)


class TagSettings(Settings):
    """Tags"""

    action: Literal["predict", "select", "relevance"] = setting(
        help="Suggest tags for untagged pages, pick the pages most worth tagging, or score tags.",
        positional=True,
    )
    top: int = setting(5, help="predict: tags per page.", ge=1)
    budget: int = setting(100, help="select: how many pages you can have tagged.", ge=1, le=10_000)
