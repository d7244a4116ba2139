"""Settings for multinomial PCA."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from mvlib.settings.base import SeedSettings, Settings, setting
from mvlib.settings.text import BigramSettings, TermSettings

MAX_ENTROPIC_WEIGHT = 100.0


class TrainingSettings(Settings):
    """Priors and training"""

    alpha: float = setting(
        0.1, help="Dirichlet prior on an item's proportions (α), per facet.", ge=1e-6, le=1e6
    )
    term_prior: float | None = setting(
        None,
        help="Pseudo-counts per facet, spread like the corpus's terms. If unset: the paper's 2, "
        "or a fifth as many as there are terms if supervised.",
        ge=1e-6,
        le=1e12,
    )
    updates: Literal["accelerated", "batch"] = setting(
        "accelerated",
        help="accelerated starts with mini-batches, then lengthens its steps; batch is plain EM.",
    )
    max_passes: int = setting(60, help="Most passes over the data.", ge=1)
    tolerance: float = setting(
        0.004, help="Stop once a pass changes perplexity by less than this share.", ge=0, lt=1
    )


class MpcaSettings(TrainingSettings):
    """Facets"""

    k: int | None = setting(
        None, help="How many facets; chosen from the number of items if unset.", ge=1
    )
    facets_per_item: Annotated[float, Field(ge=1)] | Literal["off"] = setting(
        3.0,
        help="Bring items down to this many effective facets; off gives the plain model.",
        metavar="N|off",
    )
    entropic_weight: float | None = setting(
        None,
        help="Set the entropic prior's weight per token (λ), in place of --facets-per-item.",
        ge=0,
        le=MAX_ENTROPIC_WEIGHT,
    )

    @property
    def target(self) -> float | None:
        """The facets per item to search for, unless λ is given or switched off."""
        wanted = self.facets_per_item
        return None if wanted == "off" or self.entropic_weight is not None else wanted


class ItemSettings(Settings):
    """Items"""

    of: Literal["words", "pages"] | None = setting(
        None, help="What gets facets. If unset: words for bigram counts, otherwise pages."
    )


class FacetSettings(MpcaSettings, ItemSettings):
    """Facets"""

    supervised: bool = setting(False, help="Learn one facet per label, from labelled pages.")
    holdout: float = setting(
        0.0,
        help="Share of items to keep out of the fit, for held-out perplexity.",
        metavar="SHARE",
        ge=0,
        lt=1,
    )

    @model_validator(mode="after")
    def _labels_decide(self) -> Self:
        if self.supervised and (self.k or self.of == "words"):
            raise ValueError("--supervised makes one facet per label of pages. Drop -k and --of.")
        return self

    @property
    def learns_from(self) -> list[str]:
        """The columns of pages that a fit reads, apart from the text."""
        return ["labels"] if self.supervised else []


class FacetModelSettings(FacetSettings, TermSettings, BigramSettings, SeedSettings):
    """All that decides a model of facets."""

    columns: ClassVar[list[str]] = []  # facets have no further views


class StudySettings(TrainingSettings, ItemSettings):
    """Study"""

    k: list[Annotated[int, Field(ge=1)]] = setting(
        [20, 50, 100, 200], help="The numbers of components to try.", min_length=1
    )
    factors: list[Annotated[float, Field(ge=1)]] | None = setting(
        None,
        help="Keep one token in each of these; powers of ten down to short items if unset.",
        min_length=1,
    )
