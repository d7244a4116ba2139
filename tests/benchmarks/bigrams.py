"""Whole-process time to count a vocabulary and its bigrams, beside DuckDB and Spark SQL.

The peers get the cheaper a-z word rule, and the fastest plan found for DuckDB: count every pair of
neighbours in one pass, and take both tables from those counts.

python -m tests.benchmarks.bigrams PARQUET_DIR
"""

import argparse
import json
import tempfile
import timeit
from pathlib import Path

from tests.benchmarks.processes import peer_session, run_python

SIZE = 5000
# Taking in the spaces that follow a break leaves the regular expression fewer matches to make.
BREAK = "[^a-z \t-][^a-z]*"
KERNEL_BYTES = 2**28  # far more than a processor's cache


def count_with_duckdb(corpus, out):
    import duckdb

    duckdb.sql(f"""
        SET preserve_insertion_order = false;
        SET enable_progress_bar = false;
        CREATE VIEW pages AS
            SELECT lower(text).regexp_replace('{BREAK}', ' . ', 'g').replace('-', ' ')
                .replace('\t', ' ').string_split(' ').list_filter(lambda word: word <> '') w
            FROM '{corpus}/*.parquet';
        CREATE TABLE pairs AS
            SELECT a, b, count(*) n FROM (SELECT unnest(w) a, unnest(w[2:]) b FROM pages)
            WHERE a <> '.' GROUP BY a, b;
        CREATE TABLE vocabulary AS
            SELECT a word FROM pairs GROUP BY a ORDER BY sum(n) DESC, a LIMIT {SIZE};
        COPY (FROM pairs WHERE a IN (FROM vocabulary) AND b IN (FROM vocabulary))
        TO '{out}/bigrams.parquet';
    """)
    return duckdb.sql(f"SELECT sum(n) FROM '{out}/bigrams.parquet'").fetchall()[0][0]


def count_with_spark_sql(corpus, out):
    from pyspark.sql import functions as F

    with peer_session() as spark:
        tokens = F.regexp_extract_all(F.lower("text"), F.lit(f"[a-z]+|{BREAK}"), 0)
        pages = spark.read.parquet(str(corpus)).select(tokens.alias("w"))
        pairs = pages.selectExpr("inline(arrays_zip(w, slice(w, 2, size(w))))").toDF("a", "b")
        pairs = pairs.where("a >= 'a' AND a < '{'").groupBy("a", "b").count().cache()
        words = pairs.groupBy("a").agg(F.sum("count").alias("n"))
        vocabulary = [row.a for row in words.orderBy(F.desc("n"), "a").limit(SIZE).collect()]
        pairs = pairs.where(F.col("a").isin(vocabulary) & F.col("b").isin(vocabulary))
        pairs.write.parquet(f"{out}/bigrams")
        return spark.read.parquet(f"{out}/bigrams").agg(F.sum("count")).first()[0]


PEERS = {"duckdb": count_with_duckdb, "spark-sql": count_with_spark_sql}


def print_kernel_speeds(corpus):
    """Each step on one core, in MB of text a second, against merely reading it from memory."""
    import pyarrow.parquet as pq

    from mvlib.engine import ThreadEngine
    from mvlib.text.bigrams import GUESSES_PER_WORD, count_bigrams
    from mvlib.text.scanner import scan
    from mvlib.text.vocabulary import UNICODE_WORDS, count_vocabulary
    from mvlib.utils.arrow import string_buffers

    def decode():
        texts = []
        for file in sorted(corpus.glob("*.parquet")):
            if sum(text.nbytes for text in texts) < KERNEL_BYTES:
                texts += pq.ParquetFile(file).read(["text"], use_threads=False)["text"].chunks
        return texts

    texts = decode()
    blocks = ThreadEngine(1).distribute([texts])
    words = count_vocabulary(blocks, iter, GUESSES_PER_WORD * SIZE, UNICODE_WORDS).words
    steps = {
        "reading memory": lambda: [string_buffers(text)[0].max() for text in texts],
        "decoding Parquet": decode,
        "finding tokens": lambda: [len(tokens.joined) for text in texts for tokens in scan(text)],
        "counting words": lambda: count_vocabulary(blocks, iter, SIZE, UNICODE_WORDS),
        "words and bigrams": lambda: count_bigrams(blocks, iter, words, SIZE, UNICODE_WORDS),
    }
    megabytes, limit = sum(text.nbytes for text in texts) / 1e6, None
    for name, step in steps.items():
        speed = megabytes / min(timeit.repeat(step, number=1, repeat=2))
        limit = limit or speed
        print(f"{name:<18}{speed:7,.0f} MB/s a core {speed / limit:7.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--only", choices=PEERS, help=argparse.SUPPRESS)
    given = parser.parse_args()

    def show(name, seconds, memory, total, note=""):
        figures = f"{seconds:6.1f} s {memory:5.1f} GB {int(total):>13,} bigrams"
        print(f"{name:<15}{figures}  {note}", flush=True)

    with tempfile.TemporaryDirectory() as out:
        if given.only:
            print(PEERS[given.only](given.corpus, out))
            return
        ours = {}
        for engine in ("threads", "spark"):
            command = "bigrams", given.corpus, "--engine", engine, "--out", f"{out}/{engine}"
            ours[engine], memory, _ = run_python("-m", "mvlib", *command)
            total = json.loads(Path(out, engine, "metrics.json").read_text())["bigrams"]
            show(f"mvlib, {engine}", ours[engine], memory, total)
        for peer in given.peers:
            took, memory, total = run_python("-m", __spec__.name, given.corpus, "--only", peer)
            ratios = ", ".join(f"{took / seconds:.1f}x {name}" for name, seconds in ours.items())
            show(peer, took, memory, total, ratios)
    print_kernel_speeds(given.corpus)


if __name__ == "__main__":
    main()
