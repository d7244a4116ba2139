"""`mvlib study`: how the components per item depend on item length and on K."""

import itertools
from collections.abc import Sequence
from operator import attrgetter

import pyarrow as pa

from mvlib.commands.fit import preprocess
from mvlib.commands.items import read_items, unused_vocabulary
from mvlib.commands.job import Job
from mvlib.errors import MvlibError
from mvlib.experiments import study
from mvlib.models.facets import count_terms
from mvlib.mpca.fit import check_capacity, item_stats
from mvlib.report.content import Plot, Report, Table
from mvlib.report.parts import preprocessing_facts
from mvlib.settings.facets import FacetModelSettings, StudySettings
from mvlib.settings.sources import PageSettings
from mvlib.settings.text import BigramSettings, TermSettings

FACTOR = "Subsampling factor"


def run(
    job: Job,
    source: PageSettings,
    settings: StudySettings,
    terms: TermSettings,
    words: BigramSettings,
) -> None:
    pages = read_items(job, source, settings.of, words)
    job.report.warnings += unused_vocabulary(pages, FacetModelSettings.merged(terms, words))
    if not pages.counts:
        job.report.warnings += source.unused(["keep"], "a study has no per-page table")
    corpus, of = preprocess(job, pages), pages.of
    with job.phase("terms", "Counting terms"):
        training = corpus.training([], terms.only_languages)
        vocabulary, items = count_terms(pages, training, terms)
    ks = sorted(set(settings.k))
    check_capacity(items.engine, len(vocabulary), ks[-1])
    with job.phase("fit", "Fitting every K and sample"):
        stats = item_stats(items)
        length = stats.n_tokens / stats.n_items
        factors = sorted(set(settings.factors or study.default_factors(length)))
        samples, trials = study.run_study(items, factors, ks, settings, job.seed)
    if not trials:
        raise MvlibError(f"Items of {length:,.0f} tokens leave nothing to sample. Lower --factors.")
    if len(samples) < len(factors):
        job.report.warnings.append(f"Factors above {samples[-1].factor:,.0f} left no counts.")
    for name, rows in ("samples", samples), ("trials", trials):
        job.result.write_table(name, pa.Table.from_pylist([row._asdict() for row in rows]))
    exponents = {kind: growth._asdict() for kind, growth in study.growths(trials).items()}
    job.metrics |= training.counts | {"of": of, "items": pages.n_pages, "growth": exponents}
    job.report.facts |= preprocessing_facts(job.metrics)
    job.report.title = f"Components per item, for {pages.n_pages:,} {of}"
    _describe(job.report, samples, trials)


def _describe(report: Report, samples: list[study.Sample], trials: list[study.Trial]) -> None:
    for kind, growth in study.growths(trials).items():
        items = f"{'Up to' if kind == 'short' else 'Over'} {study.SHORT_TOKENS:,} tokens"
        for cause, exponent in zip(("the length", "K"), growth, strict=True):
            if exponent is not None:
                report.facts[f"{items}, at 10 times {cause}"] = f"×{10**exponent:.2f}"
    by_factor = [list(group) for _, group in itertools.groupby(trials, attrgetter("factor"))]
    report.highlights = [
        f"{'tokens':>12}" + "".join(f"{f'K={trial.k}':>9}" for trial in by_factor[0]),
        *(
            f"{group[0].tokens_per_item:>12,.0f}"
            + "".join(f"{trial.components_per_item:>9.1f}" for trial in group)
            for group in by_factor
        ),
    ]
    factors, _, tokens, filled = zip(*samples, strict=True)
    curves: dict[str, tuple[Sequence[float], Sequence[float]]] = {
        f"/{group[0].factor:,.10g}": (
            [trial.effective_components for trial in group],
            [trial.components_per_item for trial in group],
        )
        for group in by_factor
    }
    density, length = {"": (factors, filled)}, {"": (factors, tokens)}
    axes = "Effective components overall", "Effective components per item"
    note = "A line per subsampling factor. A flat line means that length, not K, sets the number."
    columns = ["Factor", "K", "Tokens per item", "Per item", "Overall", "Perplexity"]
    report.sections += [
        Plot("Figure 1a: density", FACTOR, "Share of cells filled", density, log_x=True),
        Plot("Figure 1b: length", FACTOR, "Tokens per item", length, log_x=True, log_y=True),
        Plot("Figure 2: component dimensions", *axes, curves, note, log_x=True),
        Table("Samples", ["Factor", "Items", "Tokens per item", "Share filled"], samples),
        Table("Trials", columns, trials, "Effective components of the plain model."),
    ]
