"""Seeded inputs that no default was tuned to: many scripts, a long tail of words, skewed lengths.

python -m tests.benchmarks.synthetic FOLDER N_PAGES N_MODELLED N_WORDS
"""

import csv
import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from tests.sources.crawls import record, request, response

VOCABULARY, SUBJECTS, TAGS, SITES, USERS = 200_000, 20, 4000, 50, 5000
BIGRAM_FILL = 0.17  # as in Buntine and Tirri's matrix
PAGES_PER_FILE = 10  # for formats with a file a page, one page in this many is written
# (consonants, vowels) of the scripts, of which only the first is ASCII.
SCRIPTS = [
    ("bcdfghklmnprst", "aeiou"),
    ("bčdfgłmñprśtž", "áèîöüå"),
    ("бвгджзклмнпрст", "аеиоуыя"),
    ("βγδζθκλμνπρτ", "αεηιοωά"),
    ("कखगचजतदनपबमरलस", "ािीुेो"),
    ("山川日月木水火金土人大小", "中上下左右年時生"),
]


def make_words(rng):
    """By rank; the commoner a word, the shorter."""
    words = {}
    while len(words) < VOCABULARY:
        consonants, vowels = SCRIPTS[rng.integers(len(SCRIPTS))]
        picks = rng.integers(1000, size=(1 + (len(words) > 100) + rng.integers(3), 2)).tolist()
        syllables = (consonants[c % len(consonants)] + vowels[v % len(vowels)] for c, v in picks)
        words["".join(syllables)] = None
    return list(words)


def draw_ranks(rng, subjects, n_ranks):
    """Zipf's law. Half of the draws move to the nearest rank that belongs to their subject."""
    ranks = (n_ranks ** rng.random(len(subjects))).astype(int) - 1
    own = np.minimum(ranks - ranks % SUBJECTS + subjects, n_ranks - 1)
    return np.where(rng.random(len(subjects)) < 0.5, own, ranks)


def draw_lists(rng, items, subjects, lengths):
    ranks = draw_ranks(rng, np.repeat(subjects, lengths), len(items))
    return pa.ListArray.from_arrays(np.cumsum(np.r_[0, lengths]), pa.array(items).take(ranks))


def make_pages(rng, words, n_pages):
    """The median page has 50 words, and one in a thousand has over 2,000."""
    subjects = rng.integers(SUBJECTS, size=n_pages)
    tokens = draw_lists(rng, words, subjects, 1 + rng.lognormal(3.9, 1.2, n_pages).astype(int))
    marks = pa.array([" "] * 16 + [", ", ", ", " — ", ".\n"])
    marked = pc.binary_join_element_wise(
        tokens.values, marks.take(rng.integers(len(marks), size=len(tokens.values))), ""
    )
    bodies = pc.binary_join(pa.ListArray.from_arrays(tokens.offsets, marked), "").to_pylist()
    sites = rng.integers(SITES, size=n_pages).tolist()
    n_tags = rng.integers(1, 6, n_pages) * (rng.random(n_pages) < 0.6)
    pages = {
        "id": [f"https://site{site}.example.org/{row}" for row, site in enumerate(sites)],
        "text": [
            f"{' | '.join(words[site : site + 8])}\n{body.capitalize()}"
            for site, body in zip(sites, bodies, strict=True)
        ],
        "tags": draw_lists(rng, words[-TAGS:], subjects, n_tags),
        "label": pa.array(subjects).cast(pa.string()),
    }
    return pa.table(pages)


def as_html(page):
    menu, *lines = page["text"].split("\n")
    links = "".join(f'<li><a href="/{word}">{word}</a></li>' for word in menu.split(" | "))
    body = "".join(f"<p>{line}</p>" for line in lines)
    return (
        f"<!DOCTYPE html><html><head><title>{lines[0][:40]}</title></head>"
        f"<body><nav><ul>{links}</ul></nav><main>{body}</main></body></html>"
    )


def write_formats(folder, pages):
    rows = pages.to_pylist()
    pq.write_table(pages, folder / "pages.parquet", row_group_size=10_000)
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    (folder / "pages.jsonl").write_text("\n".join(lines), "utf-8")
    (folder / "pages.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode(), 1))
    (folder / "pages.json").write_text("[\n" + ",\n".join(lines) + "\n]", "utf-8")
    cells = ([row["id"], row["text"], ", ".join(row["tags"]), row["label"]] for row in rows)
    write_csv(folder / "pages.csv", pages.column_names, cells)
    texts = (row["text"].replace("\n", " ") for row in rows)
    (folder / "lines.txt").write_text("\n".join(texts), "utf-8")
    links = (
        f'<DT><A HREF="{row["id"]}" TAGS="{",".join(row["tags"])}">{row["text"][:80]}</A>'
        for row in rows
    )
    bookmarks = "\n".join(["<!DOCTYPE NETSCAPE-Bookmark-file-1>", "<DL>", *links, "</DL>"])
    (folder / "bookmarks.html").write_text(bookmarks, "utf-8")

    for name in ("html", "text", "warc", "wet"):
        (folder / name).mkdir()
    for number, row in enumerate(rows[::PAGES_PER_FILE]):
        (folder / "html" / f"{number}.html").write_text(as_html(row), "utf-8")
        (folder / "text" / f"{number}.txt").write_text(row["text"], "utf-8")
    for part in range(4):
        warc = (request(row["id"]) + response(row["id"], as_html(row)) for row in rows[part::4])
        wet = (
            record("conversion", r["id"], r["text"].encode(), "text/plain") for r in rows[part::4]
        )
        for name, records in (("warc", warc), ("wet", wet)):
            (folder / name / f"{part}.{name}.gz").write_bytes(gzip.compress(b"".join(records), 1))


def write_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def write_repeats(rng, folder, pages):
    """Each id about five times: by several users, on several days, some with edited text."""
    rows = pages.take(rng.integers(len(pages) // 5, size=len(pages)))
    edits = pa.array(["", "", " edited"]).take(rng.integers(3, size=len(rows)))
    rows = rows.set_column(1, "text", pc.binary_join_element_wise(rows["text"], edits, ""))
    days = np.datetime64("2024-01-01") + rng.integers(365, size=len(rows))
    rows = rows.append_column("user", [rng.integers(USERS, size=len(rows)).astype(str)])
    pq.write_table(rows.append_column("date", [days.astype(str)]), folder / "repeats.parquet")


def write_tag_table(rng, folder, pages, words):
    """Five (user, url, tag) rows a page, with the addresses spelt as bookmarks spell them."""
    rows = pages.select(["id", "label"]).take(rng.integers(len(pages), size=5 * len(pages)))
    urls = pc.replace_substring(rows["id"], "https://", "http://www.").to_pylist()
    ranks = draw_ranks(rng, rows["label"].cast(pa.int64()).to_numpy(), TAGS)
    tags = (words[rank - TAGS].title() for rank in ranks)
    cells = zip(rng.integers(USERS, size=len(rows)), urls, tags, strict=True)
    write_csv(folder / "tags.csv", ["user", "url", "tag"], cells)


def write_bigrams(rng, folder, words):
    """The commonest pairs of words in classes that prefer each other, as lines and as a matrix."""
    classes = rng.integers(SUBJECTS, size=len(words))
    frequency = 1 / np.arange(1, len(words) + 1)
    rates = rng.gamma(0.3, size=(SUBJECTS, SUBJECTS))[classes][:, classes]
    rates *= np.outer(frequency, frequency) * rng.exponential(size=rates.shape)
    counts = sparse.coo_array((rates / np.quantile(rates, 1 - BIGRAM_FILL)).astype(np.int64))
    sparse.save_npz(folder / "bigrams.npz", counts.tocsr(), compressed=False)
    cells = zip(counts.row.tolist(), counts.col.tolist(), counts.data.tolist(), strict=True)
    with open(folder / "bigrams.txt", "w", encoding="utf-8") as file:
        file.writelines(f"{words[first]} {words[second]}\t{n}\n" for first, second, n in cells)


def write_matrices(folder, pages):
    """Term counts in UCI's format, and two TF-IDF views."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    terms = CountVectorizer(token_pattern=r"[^\s,.|—]+", min_df=2)
    counts = terms.fit_transform(pages["text"].to_pylist())
    tags = CountVectorizer(analyzer=list).fit_transform(pages["tags"].to_pylist())
    for name, view in (("X", counts), ("Y", tags)):
        sparse.save_npz(folder / name, TfidfTransformer().fit_transform(view), compressed=False)
    cells = counts.tocoo()
    entries = zip((cells.row + 1).tolist(), (cells.col + 1).tolist(), cells.data, strict=True)
    lines = [*cells.shape, cells.nnz, *(f"{page} {term} {n}" for page, term, n in entries)]
    (folder / "docword.pages.txt").write_text("\n".join(map(str, lines)))
    (folder / "vocab.pages.txt").write_text("\n".join(terms.get_feature_names_out()), "utf-8")


def write_inputs(folder, n_pages, n_modelled, n_words):
    rng = np.random.default_rng(0)
    words = make_words(rng)
    pages = make_pages(rng, words, n_pages)
    folder.mkdir(parents=True)
    write_formats(folder, pages)
    write_repeats(rng, folder, pages)
    write_tag_table(rng, folder, pages, words)
    write_bigrams(rng, folder, words[:n_words])
    write_matrices(folder, pages[:n_modelled])
    pq.write_table(pages[:n_modelled], folder / "modelled.parquet")
    pq.write_table(pages[-n_modelled // 10 :], folder / "added.parquet")


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), *map(int, sys.argv[2:]))
