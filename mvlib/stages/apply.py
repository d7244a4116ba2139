"""`mvlib apply`: a saved model's per-page tables, for new pages."""

from importlib import import_module

from mvlib.errors import MvlibError
from mvlib.runs.models import MODEL
from mvlib.runs.result import read_manifest
from mvlib.settings.corpus import ExportSettings, PageSettings
from mvlib.settings.facets import ApplySettings
from mvlib.stages.job import Job
from mvlib.storage import Location

# The stage module of each has `apply(job, result folder, source, export)`.
COMMANDS_WITH_MODELS = ("facets", "cluster", "taxonomy")
# They decide what a page's text and tags are, so new pages are read as those of the fit were.
TEXT_SETTINGS = ("text_column", "all_text", "tags_column", "tag_separator")


def run(job: Job, settings: ApplySettings, source: PageSettings, export: ExportSettings) -> None:
    folder = Location.of(settings.model)
    manifest = read_manifest(folder)
    command = manifest["command"]
    if command not in COMMANDS_WITH_MODELS:
        raise MvlibError(
            f"{folder} is the result of `mvlib {command}`, which saves no model. "
            f"Give the --out folder of one of {', '.join(COMMANDS_WITH_MODELS)}."
        )
    job.check_spares("the model", [folder / MODEL])
    unset = set(TEXT_SETTINGS) - source.model_fields_set
    as_in_fit = {name: value for name, value in manifest["settings"].items() if name in unset}
    # Only what was typed counts as set: new pages may lack the fit's column of tags.
    source = PageSettings.model_construct(source.model_fields_set, **dict(source) | as_in_fit)
    import_module(f"mvlib.stages.{command}").apply(job, folder, source, export)
