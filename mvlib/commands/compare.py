"""`mvlib compare`: the KCCA paper's Table I and Figures 3 and 4, on the user's labelled pages."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.commands.fit import preprocess
from mvlib.commands.inputs import read_pages
from mvlib.commands.job import Job
from mvlib.engine import Shards, ThreadEngine
from mvlib.engine.blocks import Rows, sample_rows
from mvlib.engine.keys import hash_strings
from mvlib.errors import MvlibError
from mvlib.experiments.comparison import Comparison
from mvlib.preprocess.statuses import is_kept
from mvlib.report.clusters import SCORE_NAMES
from mvlib.report.content import Plot, Table
from mvlib.settings.cluster import CompareSettings
from mvlib.settings.sources import PageSettings
from mvlib.settings.text import TermSettings
from mvlib.text.language import LANGUAGE

MIN_TAGGED_PAGES = 100


def run(job: Job, source: PageSettings, settings: CompareSettings, terms: TermSettings) -> None:
    job.report.warnings += source.unused(["keep"], "a comparison has no per-page table")
    _, cleaned = preprocess(job, read_pages(job, source)).in_languages(terms.only_languages)
    pages = _sample_labelled(cleaned, settings.max_pages, job.seed)
    n_labels, n_tagged = len(pages["label"].unique()), len(pages) - pages["tags"].null_count
    if n_labels < 2 or n_tagged < MIN_TAGGED_PAGES:
        raise MvlibError(
            f"A comparison needs at least 2 labels, and {MIN_TAGGED_PAGES} pages with both a label "
            f"and tags; it found {n_labels} and {n_tagged}. See --label-column and --tags."
        )
    k = settings.k or n_labels
    comparison = Comparison(ThreadEngine(), pages, terms, k, settings.repeats, job.seed)
    results = {}
    for name in "methods", "sizes", "shares":
        with job.phase("fit", f"Comparing {name}"):
            results[name] = list(getattr(comparison, name)())
        job.result.write_table(name, pa.Table.from_pylist(results[name]))
    job.metrics |= {"pages": len(pages), "tagged_pages": n_tagged, "clusters": k}
    job.report.title = f"Clustering methods on {len(pages):,} labelled pages"
    job.report.facts |= {"Labels": n_labels, "Tagged": n_tagged, "Repeats": settings.repeats}
    _describe(job, **results)


def _sample_labelled(pages: Shards[pa.Table], size: int, seed: int) -> pa.Table:
    def labelled(block: pa.Table) -> Rows:
        return Rows(
            hash_strings(block["id"].filter(pc.and_(block["label"].is_valid(), is_kept(block))))
        )

    keyed = pages.map(labelled)
    keys = pa.array(sample_rows(keyed, keyed.sum(len), size, seed, "compare").keys)

    def chosen(block: pa.Table) -> pa.Table:
        places = pc.index_in(hash_strings(block["id"]), keys)
        pages = block.select(["id", "text", "tags", "label", LANGUAGE]).append_column(
            "place", places
        )
        return pages.filter(places.is_valid())

    return pa.concat_tables(pages.collect(chosen)).sort_by("place")


def _describe(job: Job, methods: list[dict], sizes: list[dict], shares: list[dict]) -> None:
    rows = [
        [row["method"], *(f"{row[s]:.3f} ± {row[s + '_deviation']:.3f}" for s in SCORE_NAMES)]
        for row in methods
    ]
    ranked = sorted(methods, key=lambda row: -row["nmi"])
    job.report.highlights = [f"NMI {r['nmi']:.3f}  F1 {r['f1']:.3f}  {r['method']}" for r in ranked]
    note = "Mean ± deviation over runs of k-means. For entropy, lower is better."
    share = "Share of tagged pages that keep their tags"
    entropy, alignment = (_lines(shares, "share", y) for y in ("entropy", "alignment"))
    job.report.sections += [
        Table("Methods (Table I)", ["Method", *SCORE_NAMES.values()], rows, note),
        Plot("Corpus size (Figure 3)", "Pages", "Pairwise F1", _lines(sizes, "pages", "f1")),
        Plot("Corpus size, by NMI", "Pages", "NMI", _lines(sizes, "pages", "nmi")),
        Plot("Share tagged (Figure 4)", share, "Cluster entropy", entropy),
        Plot("Completed against true tag kernel", share, "Kernel alignment", alignment),
    ]


def _lines(rows: list[dict], x: str, y: str) -> dict[str, Any]:
    points: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        if row[y] is not None:
            points.setdefault(row["method"], []).append((row[x], row[y]))
    return {method: np.transpose(line) for method, line in points.items() if len(line) > 1}
