"""Whole-process time to count a vocabulary and its bigrams, beside DuckDB and Spark SQL.

The peers get the cheaper a-z word rule. python -m tests.benchmarks.bigrams PARQUET_DIR
"""

import argparse
import json
import tempfile
from pathlib import Path

from tests.benchmarks.processes import peer_session, run_python

SIZE = 5000
BREAK, GAP = "[^a-z \t-]+", "[ \t-]+"


def count_with_duckdb(corpus, out):
    import duckdb

    duckdb.sql(f"""
        SET preserve_insertion_order = false;
        SET enable_progress_bar = false;
        CREATE VIEW pages AS
            SELECT string_split(regexp_replace(marked, '{GAP}', ' ', 'g'), ' ') w FROM (
                SELECT regexp_replace(lower(text), '{BREAK}', ' . ', 'g') marked
                FROM '{corpus}/*.parquet'
            );
        CREATE TABLE vocabulary AS
            SELECT word, count(*) n FROM (SELECT unnest(w) word FROM pages)
            WHERE word NOT IN ('', '.') GROUP BY word ORDER BY n DESC, word LIMIT {SIZE};
        COPY (
            SELECT a, b, count(*) n FROM (SELECT unnest(w[:-2]) a, unnest(w[2:]) b FROM pages)
            WHERE a IN (SELECT word FROM vocabulary) AND b IN (SELECT word FROM vocabulary)
            GROUP BY a, b
        ) TO '{out}/bigrams.parquet';
    """)
    return duckdb.sql(f"SELECT sum(n) FROM '{out}/bigrams.parquet'").fetchall()[0][0]


def count_with_spark_sql(corpus, out):
    from pyspark.sql import functions as F

    with peer_session() as spark:
        marked = F.regexp_replace(F.lower("text"), BREAK, " . ")
        pages = spark.read.parquet(str(corpus)).select(F.split(marked, GAP).alias("w"))
        words = pages.select(F.explode("w").alias("word")).where("word NOT IN ('', '.')")
        top = words.groupBy("word").count().orderBy(F.desc("count"), "word").limit(SIZE)
        vocabulary = [row.word for row in top.collect()]
        pairs = pages.selectExpr("inline(arrays_zip(w, slice(w, 2, size(w))))").toDF("a", "b")
        pairs = pairs.where(F.col("a").isin(vocabulary) & F.col("b").isin(vocabulary))
        pairs.groupBy("a", "b").count().write.parquet(f"{out}/bigrams")
        return spark.read.parquet(f"{out}/bigrams").agg(F.sum("count")).first()[0]


PEERS = {"duckdb": count_with_duckdb, "spark-sql": count_with_spark_sql}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--only", choices=PEERS, help=argparse.SUPPRESS)
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as out:
        if given.only:
            print(PEERS[given.only](given.corpus, out))
            return
        seconds = {}
        for engine in ("threads", "spark"):
            command = "bigrams", given.corpus, "--engine", engine, "--out", f"{out}/{engine}"
            seconds[engine], _, _ = run_python("-m", "mvlib", *command)
            total = json.loads(Path(out, engine, "metrics.json").read_text())["bigrams"]
            print(f"mvlib, {engine:<8}{seconds[engine]:6.1f} s {total:>13,} bigrams", flush=True)
        for peer in given.peers:
            took, _, total = run_python("-m", __spec__.name, given.corpus, "--only", peer)
            ratios = ", ".join(f"{took / ours:.1f}x {engine}" for engine, ours in seconds.items())
            print(f"{peer:<15}{took:6.1f} s {int(total):>13,} bigrams  {ratios}", flush=True)


if __name__ == "__main__":
    main()
