import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.taxonomy.planted import planted_tree


@pytest.fixture
def pages():
    """On a site with a menu, and with a blank page and some copies."""
    pages = planted_tree(270)
    text = pages.text.str.replace("\n", ": ") + "\nHome and About"
    pages = pages.assign(id="https://a.example/" + pages.id, text=text)
    copies = pages[:20].assign(id=pages.id[:20] + "?print")
    return pd.concat(
        [pages, copies, pd.DataFrame([{"id": "blank", "text": ""}])], ignore_index=True
    )


def test_with_no_settings_it_writes_a_whole_tree_that_apply_repeats(mvlib, pages, tmp_path):
    pages.to_parquet(corpus := tmp_path / "pages.parquet")
    result = mvlib("taxonomy", corpus, "--keep", "label")
    nodes, memberships = result.table("nodes"), result.table("memberships")
    assignments = result.table("assignments").set_index("id")

    assert nodes.depth.max() in (2, 3)
    assert nodes.parent.isna().equals(nodes.depth == 1)
    assert not nodes.duplicated(["parent", "name"]).any()
    of_children = nodes.groupby("parent")["size"].sum()
    assert of_children.tolist() == nodes["size"][of_children.index].tolist()
    leaves = nodes[~nodes.node.isin(nodes.parent)]
    assert assignments.node.value_counts().to_dict() == leaves["size"].to_dict() | {-1: 1}

    by_page = memberships.groupby("id")
    assert set(memberships.node) == set(leaves.node)
    assert_allclose(by_page.weight.sum(), 1)
    assert by_page.size().max() <= 3
    assert by_page.node.first().to_dict() == assignments.node.drop("blank").to_dict()
    assert sorted(assignments.index) == sorted(pages.id)
    assert assignments.status["blank"] == "no usable words or tags"
    assert max(result.metrics["nmi_by_depth"]) > 0.9
    assert (result.metrics["site_lines"], result.metrics["copies"]) == (1, 20)

    def in_reading_order(records):
        for record in records:
            yield record["name"]
            yield from in_reading_order(record["children"])

    exported = json.loads((result.folder / "taxonomy.json").read_text())
    assert list(in_reading_order(exported)) == nodes.name.tolist()

    applied = mvlib("apply", result.folder, corpus, "--keep", "label")
    for table in ("memberships", "assignments"):
        pd.testing.assert_frame_equal(applied.table(table), result.table(table))
