"""`mvlib apply`: a saved model's per-page tables, for new pages."""

from mvlib.commands.export import check_export
from mvlib.commands.fit import report_on, write_placements
from mvlib.commands.inputs import read_pages
from mvlib.commands.items import read_items
from mvlib.commands.job import Job
from mvlib.errors import MvlibError
from mvlib.models.base import PageModel
from mvlib.models.files import find_model, read_model
from mvlib.report.parts import describe_new_pages
from mvlib.settings.facets import ItemSettings
from mvlib.settings.sources import ApplySettings, ExportSettings, PageSettings
from mvlib.settings.text import BigramSettings


def run(job: Job, settings: ApplySettings, source: PageSettings, export: ExportSettings) -> None:
    job.refuse_to_replace("the model", [file := find_model(settings.model)])
    if not isinstance(model := read_model(file).model, PageModel):
        raise MvlibError(f"{file} holds a model of matrices, not of pages. Use mvlib.load.")
    check_export(job, export.export, source.paths)
    if isinstance(own := model.settings, ItemSettings):
        pages = read_items(job, source, own.of or "pages", BigramSettings.merged(own), model.roles)
    else:
        pages = read_pages(job, source, roles=model.roles)
    with job.phase("assign", f"Assigning {model.kind.groups}"):
        placed, counts = model.place_all(pages)
    job.metrics |= counts
    write_placements(job, model, pages, placed, export.export)
    report_on(model.kind).describe_placed(job.report, job.metrics)
    describe_new_pages(job.report, job.metrics)
