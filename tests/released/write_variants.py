"""Store the less usual models that a released mvlib writes, as `write_archive.py` does the usual.

    PYTHONPATH=/tmp/release:tests/released python tests/released/write_variants.py \\
        tests/released/format1-variants.zip
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from write_archive import WORDS, made_up_pages

from mvlib import KCCA, MPCA, Clusterer, cli

CLUSTER = "cluster in.parquet -k 3 --n-landmarks 12 --n-components 4 --text-column blurb"
COMMANDS = {
    "views": f"{CLUSTER} --views other_view label tags",
    "vectors": f"{CLUSTER} --vectors other_view --views text",
    "laplacian": f"{CLUSTER} --kernel rbf --completion laplacian",
    "kpca": f"{CLUSTER} --method kpca --kernel linear",
    "kcca-kpca": f"{CLUSTER} --method kcca-kpca --kernel polynomial",
    "words": f"{CLUSTER} --method words --weighting counts",
}


def with_menus(pages):
    return pages.assign(blurb="orbit dough soil\n" + pages.text)


def write_estimators(pages, new):
    counts, new_counts = (pd.DataFrame(np.stack(p.counts), columns=WORDS) for p in (pages, new))
    views, new_views = ([np.stack(p.other_view), np.stack(p.counts)[:, :3]] for p in (pages, new))
    mpca = MPCA(supervised=True, facets_per_item=None).fit(counts, np.arange(len(pages)) % 3 * 10)
    kcca = KCCA(2, n_landmarks=12).fit(counts, views, mask=np.arange(len(pages)) % 4 > 0)
    clusterer = Clusterer(3, n_landmarks=12, text_column="blurb").fit(pages)
    for estimator in mpca, kcca, clusterer:
        estimator.save(f"{type(estimator).__name__}.npz")
    np.savez(
        "answers/estimators.npz",
        proportions=mpca.transform(new_counts),
        projections=np.hstack(kcca.transform(new_counts, new_views)),
        positions=clusterer.transform(new),
        labels=clusterer.labels_,
    )


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        pages, new = with_menus(made_up_pages(60, seed=0)), with_menus(made_up_pages(9, seed=1))
        pages.to_parquet("in.parquet")
        new.to_parquet("new.parquet")
        for name, command in COMMANDS.items():
            cli.main([*command.split(), "--out", name])
            cli.main(["apply", name, "new.parquet", "--out", f"answers/{name}"])
            for unneeded in "assignments", "embeddings", "rejected":
                shutil.rmtree(f"{name}/{unneeded}")
            os.remove(f"{name}/report.html")
        write_estimators(pages, new)
        shutil.make_archive(str(archive.with_suffix("")), "zip", folder)
