"""`mvlib demo`: bigrams, facets, clusters and a taxonomy of SciPy's documentation."""

from mvlib.corpus.pages import pages_from_table
from mvlib.demo_pages import demo_pages
from mvlib.report.content import Item, Table
from mvlib.settings.bigrams import BigramSettings
from mvlib.settings.cluster import ClusterSettings
from mvlib.settings.corpus import ExportSettings, InputSettings
from mvlib.settings.facets import FacetSettings
from mvlib.settings.taxonomy import TaxonomySettings
from mvlib.settings.terms import TermSettings
from mvlib.stages import bigrams, cluster, facets, taxonomy
from mvlib.stages.job import Job

N_FACETS = 30
HIGHLIGHTS_PER_PART = 2


def run(job: Job) -> None:
    with job.phase("read", "Reading SciPy's docstrings"):
        table = demo_pages()
        job.result.write_table("pages", table)
    pages = pages_from_table(job.start(table.nbytes), table)
    words, terms, export = BigramSettings(), TermSettings(), ExportSettings()
    few_facets = FacetSettings(of="pages", k=N_FACETS)
    clusters, tree = ClusterSettings(), TaxonomySettings()

    with job.part("bigrams", [words]) as counted:
        bigrams.run(counted, InputSettings(paths=[job.result.place("pages").uri]), words)
    with job.part("facets", [few_facets, terms]) as faceted:
        facets.find_facets(faceted, pages, few_facets, terms, words, export)
    with job.part("cluster", [clusters, terms]) as clustered:
        cluster.cluster(clustered, pages, clusters, terms, export)
    with job.part("taxonomy", [tree, terms]) as arranged:
        taxonomy.build_taxonomy(arranged, pages, tree, terms, export)

    job.report.title = f"{pages.n_pages:,} pages of SciPy's documentation"
    job.report.facts |= {
        "Tagged, by See Also": pages.n_tagged,
        "NMI of clusters with subpackages": clustered.metrics["nmi"],
    }
    rows = []
    parts = {"bigrams": counted, "facets": faceted, "cluster": clustered, "taxonomy": arranged}
    for name, part in parts.items():
        title, highlights = part.report.title, part.report.highlights[:HIGHLIGHTS_PER_PART]
        job.report.highlights += [title, *highlights]
        rows.append((Item(title, href=f"{name}/report.html"), f"mvlib {name}"))
    job.report.sections.append(Table("Reports", ["Result", "Command"], rows))
