"""A report holds nothing that its result's tables, metrics and settings do not."""

import json
from importlib import import_module

import pyarrow.parquet as pq
import pytest

from mvlib.models.registry import BY_COMMAND
from mvlib.report.content import Report
from mvlib.report.parts import describe_reading
from mvlib.report.render import render_html
from tests.clustering.planted import planted_pages


@pytest.mark.parametrize("command", ["cluster", "taxonomy", "facets", "facets --of words"])
def test_a_report_can_be_made_again_from_its_folder(mvlib, command, tmp_path):
    planted_pages(120).to_parquet(tmp_path / "pages.parquet")
    result = mvlib(*command.split(), tmp_path / "pages.parquet")
    manifest = json.loads((result.folder / "manifest.json").read_text())
    kind = BY_COMMAND[manifest["command"]]
    names = {kind.groups, "examples", "map", "words"} & set(manifest["contents"])
    tables = {name: pq.read_table(result.folder / name) for name in names}

    describe_reading(report := Report(), result.metrics)
    settings = kind.settings.model_construct(**manifest["settings"])
    import_module(f"mvlib.report.{kind.name}").describe_fit(
        report, tables, result.metrics, settings
    )
    assert render_html(report) == (result.folder / "report.html").read_text()
