"""`mvlib tags predict|select|relevance`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.commands.fit import preprocess
from mvlib.commands.inputs import read_pages
from mvlib.commands.job import Job
from mvlib.errors import MvlibError
from mvlib.preprocess.statuses import reasons_of
from mvlib.report.content import Item, Table
from mvlib.settings.cluster import TagSettings
from mvlib.settings.sources import PageSettings
from mvlib.settings.text import TermSettings
from mvlib.sources.columns import with_kept
from mvlib.sources.pages import Pages
from mvlib.tags.graph import TaggedRows, TagGraph, fit_tag_graph
from mvlib.tags.prediction import TagPredictor
from mvlib.tags.relevance import score_tags
from mvlib.tags.selection import select_pages
from mvlib.text.naming import snippets
from mvlib.utils.matrices import present
from mvlib.utils.ranking import TopK

ROWS_SHOWN = 100
UNUSED = {"predict": ["budget"], "select": ["top"], "relevance": ["top", "budget", "keep"]}


def run(job: Job, settings: TagSettings, source: PageSettings, terms: TermSettings) -> None:
    unused = UNUSED[settings.action], f"`{settings.action}` does not use it"
    job.report.warnings += settings.unused(*unused) + source.unused(*unused)
    pages = read_pages(job, source)
    if settings.action == "select" and pages.n_tagged == pages.n_pages:
        raise MvlibError("Every page has tags already, so there is none to select.")
    pages = replace(pages, shards=preprocess(job, pages).in_languages(terms.only_languages)[1])
    with job.phase("fit", "Linking pages"):
        graph = fit_tag_graph(pages.shards, terms, job.seed)
    if settings.action != "select" and not graph.sums.n_complete:
        raise MvlibError(
            "No tag is used twice, so there is nothing to learn from. Add tags with --tags FILE; "
            "`mvlib tags select` picks the pages to tag first."
        )
    job.report.facts |= {"Pages": pages.n_pages, "Tagged": pages.n_tagged}
    with job.phase(settings.action, "Scoring"):
        match settings.action:
            case "predict":
                _predict(job, pages, graph, settings.top)
            case "select":
                _select(job, pages, graph, settings.budget)
            case "relevance":
                _relevance(job, graph)


def _predict(job: Job, pages: Pages, graph: TagGraph, top: int) -> None:
    shared = TagPredictor.fit(graph), graph.tags.tags, top, pages.kept
    predicted = pages.shards.zip(graph.rows).map(_predictions, *shared)
    job.result.write_shards("predictions", predicted, lambda both: both[0])
    (examples,) = predicted.sum(lambda both: both[1]).by_group(1)
    rows = [(Item.page(row["id"], row["snippet"]), row["tag"], row["score"]) for row in examples]
    job.report.title = f"Up to {top} suggested tags for each page"
    job.report.highlights = [f"{score:.2f}  {tag}  {page.text}" for page, tag, score in rows[:5]]
    job.report.sections.append(Table("The surest suggestions", ["Page", "Tag", "Score"], rows))


def _predictions(
    block: tuple[pa.Table, TaggedRows],
    predictor: TagPredictor,
    names: pa.Array,
    top: int,
    kept: list[str],
) -> tuple[pa.Table, TopK]:
    """Return a row per suggestion, and the surest. A page with none gets a row that says why."""
    pages, rows = block
    tags, scores = predictor.best(rows, top)
    has_words = present(rows.main)
    suggested = (scores > 0) & has_words[:, None]
    page, rank = np.nonzero(suggested | (np.arange(tags.shape[1]) == 0))
    blank = ~suggested[page, rank]
    reason = pc.if_else(has_words[page], "no further tags", "no usable words")
    reason = pc.coalesce(reasons_of(pages).take(page), reason)
    results = {
        "tag": names.take(pa.array(tags[page, rank], mask=blank)),
        "score": pa.array(scores[page, rank].astype(np.float32), mask=blank),
        "status": pc.if_else(blank, reason, "ok"),
    }
    table = with_kept(pages.select(["id", *kept]).take(page), pa.table(results), kept)

    surest = np.flatnonzero(suggested[:, 0])
    examples = {
        "group": np.zeros(len(surest), int),
        "score": scores[surest, 0],
        "id": pages["id"].take(surest),
        "tag": names.take(tags[surest, 0]),
        "snippet": snippets(pages["text"].take(surest)),
    }
    return table, TopK(pa.table(examples), ROWS_SHOWN)


def _select(job: Job, pages: Pages, graph: TagGraph, budget: int) -> None:
    keys, gains = select_pages(graph, budget, job.seed)
    chosen = pages.shards.zip(graph.rows).collect(_chosen, keys, gains, pages.kept)
    table = pa.concat_tables(chosen).sort_by("rank")
    job.result.write_table("selection", table)
    rows = [
        (row["rank"], Item.page(row["id"], row["opening"]), row["gain"])
        for row in table.to_pylist()
    ]
    job.report.title = f"The {len(table):,} pages most worth tagging"
    job.report.highlights = [f"{rank:>3}  {page.text}" for rank, page, _ in rows]
    note = "Gain is the expected fall in squared error of all predicted tags."
    job.report.sections.append(Table("Pages to tag", ["Rank", "Page", "Gain"], rows, note))


def _chosen(
    block: tuple[pa.Table, TaggedRows], keys: np.ndarray, gains: np.ndarray, kept: list[str]
) -> pa.Table:
    pages, rows = block
    _, found, places = np.intersect1d(rows.keys, keys, return_indices=True)
    pages = pages.take(found)
    results = {"rank": places + 1, "gain": gains[places], "opening": snippets(pages["text"])}
    return with_kept(pages, pa.table(results), kept)


def _relevance(job: Job, graph: TagGraph) -> None:
    table = score_tags(graph)
    job.result.write_table("relevance", table)
    rows = list(zip(*table.to_pydict().values(), strict=True))
    most_used = sorted(rows, key=lambda row: -row[2])[:ROWS_SHOWN]
    doubtful = sorted(most_used, key=lambda row: row[3])[: ROWS_SHOWN // 4]
    columns = [name.capitalize() for name in table.column_names]
    job.report.title = f"The relevance of {len(table):,} tags"
    job.report.highlights = [
        f"{label}: {', '.join(row[0] for row in some[:5])}"
        for label, some in (("Most relevant", rows), ("Common, yet least like the text", doubtful))
    ]
    note = "Agreement near 0 means that text says nothing about a tag. See cluster --drop-tags."
    job.report.sections += [
        Table("Most relevant", columns, rows[:ROWS_SHOWN]),
        Table("Common, yet least like the text", columns, doubtful, note),
    ]
