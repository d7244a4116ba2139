"""A folder with a run's file, its input and its output, used as an operator would."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

from mvlib import cli
from tests.clustering.planted import planted_pages

CLUSTER = "[cluster]\nn_landmarks = 60\n"
EVERY_STAGE = (
    f"[bigrams]\n[word_facets]\nk = 6\n[page_facets]\nk = 4\n{CLUSTER}[taxonomy]\nleaves = 12\n"
)
TABLES = {
    "ingest": ["pages"],
    "bigrams": ["vocabulary", "bigrams"],
    "word_facets": ["memberships", "components", "facets"],
    "page_facets": ["memberships", "components", "facets"],
    "cluster": ["assignments", "embeddings", "clusters"],
    "taxonomy": ["memberships", "nodes"],
}


class Site:
    def __init__(self, folder, capsys=None):
        self.folder, self._capsys = folder, capsys
        self.file, self.input, self.out = folder / "nightly.toml", folder / "in", folder / "out"
        self.input.mkdir(parents=True, exist_ok=True)

    def configure(self, stages, top="", input=""):
        self.file.write_text(f'output = "out"\n{top}\n[input]\npaths = ["in"]\n{input}\n{stages}')

    def add(self, name, pages=None, **planted):
        pages = planted_pages(**planted) if pages is None else pages
        pages.to_json(self.input / f"{name}.jsonl", orient="records", lines=True)
        return pages

    def run(self, *flags):
        """The summary; the log is left in `log`."""
        self._capsys.readouterr()
        cli.main(["run", str(self.file), *flags])
        summary, self.log = self._capsys.readouterr()
        return summary

    def refusal(self, *flags, status):
        with pytest.raises(SystemExit) as stopped:
            self.run(*flags)
        assert stopped.value.code == status
        return self._capsys.readouterr().err.split("mvlib: error: ")[1]

    @property
    def latest(self):
        return json.loads((self.out / "latest.json").read_text())

    def stage(self, name):
        return self.out / self.latest["stages"][name]

    def redone(self):
        latest = self.latest
        return [
            name for name, folder in latest["stages"].items() if folder.startswith(latest["run"])
        ]

    def metrics(self, stage):
        return json.loads((self.stage(stage) / "metrics.json").read_text())

    def table(self, stage, name):
        return pq.read_table(self.stage(stage) / name).to_pandas()

    def groups(self, stage):
        """Each page's cluster, leaf or leading facet."""
        table, column = {
            "cluster": ("assignments", "cluster"),
            "taxonomy": ("assignments", "node"),
            "page_facets": ("items", "facet"),
        }[stage]
        return self.table(stage, table).set_index("id")[column].sort_index()

    def tables(self):
        stages = self.latest["stages"]
        return {
            (stage, name): self.table(stage, name) for stage in stages for name in TABLES[stage]
        }


def assert_same_tables(found, expected):
    assert found.keys() == expected.keys()
    for key in expected:
        pd.testing.assert_frame_equal(found[key], expected[key], check_exact=True, obj=str(key))
