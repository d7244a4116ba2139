import random
import string
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mvlib.engine import ThreadEngine
from mvlib.engine.spark import SparkEngine
from mvlib.settings.text import TermSettings
from mvlib.text import bigrams, scanner, vocabulary
from mvlib.text.lexicon import ABSENT, Lexicon, Spans
from mvlib.text.terms import fit_terms
from tests.blocks import pages_from_table
from tests.text import reference


def count(texts, size=1000, n_blocks=3, engine=None, pattern=vocabulary.UNICODE_WORDS):
    blocks = [[pa.array(texts[start::n_blocks], pa.string())] for start in range(n_blocks)]
    shards = (engine or ThreadEngine()).distribute(blocks)
    guess = vocabulary.count_vocabulary(shards, iter, 2 * size, pattern).words
    found, pairs = bigrams.count_bigrams(shards, iter, guess, size, pattern)
    table, tables = found.table, pairs.collect(bigrams.Bigrams.table, found.words)
    rows = pa.concat_tables(tables).to_pylist()
    pairs = {(row["first"], row["second"]): row["count"] for row in rows}
    assert len(pairs) == len(rows)
    return [(row["word"], row["count"]) for row in table.to_pylist()], pairs


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [12, 100_000])
def test_counts_equal_a_counter_on_awkward_text(seed, size):
    texts = [*reference.awkward_texts(200, seed), None]
    assert count(texts, size) == reference.count(texts, size)


def test_counts_equal_a_counter_on_random_code_points():
    rng = random.Random(0)
    points = [*range(0x700), *range(0x900, 0x980), *range(0x1100, 0x1200), *range(0x1F00, 0x2200)]
    alphabet = [*map(chr, points), *" a'" * 400]
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(200))) for _ in range(400)]
    assert count(texts, 100_000) == reference.count(texts, 100_000)


def test_known_characters_still_compose_and_reorder():
    composed = (c for c in map(chr, range(0x30000)) if not unicodedata.is_normalized("NFD", c))
    marks = [c for c in map(chr, range(0x590, 0x680)) if unicodedata.combining(c)]
    texts = [form for c in composed for form in (c, unicodedata.normalize("NFD", c), c + "\u11a8")]
    texts += [f"ב{first}{second}" for first in marks for second in marks]
    expected = reference.count(texts, 100_000)
    for _ in range(2):  # the first time, every character is new to the table
        assert count(texts, 100_000) == expected


def test_words_and_gaps_may_cross_the_edge_of_a_mask():
    texts = [f"{'a' * word}'s{' ' * gap}b" for word in range(60, 70) for gap in range(200)]
    assert count(texts) == reference.count(texts, 1000)


@pytest.mark.parametrize("bad", [b"\xff", b"\xd0", b"\xc1\xa1", b"\xe0\x83\xa9", b"\xed\xa0\x80"])
def test_bytes_that_are_not_utf8_part_words(bad):
    texts = pa.array(["é".encode(), b"up" + bad + b"down" + bad, b"\xb0end"]).view(pa.string())
    shards = ThreadEngine().distribute([[texts], [texts]])
    table = vocabulary.count_vocabulary(shards, iter, 9, vocabulary.UNICODE_WORDS).table
    assert table.to_pydict() == {"word": ["down", "end", "up", "é"], "count": [2] * 4}


def test_only_spaces_and_hyphens_join_words():
    _, pairs = count(["New\u00a0York-based, firm\nsold 3 cars", "don’t\tgo"], n_blocks=1)
    assert pairs == {("new", "york"): 1, ("york", "based"): 1, ("don't", "go"): 1}


def test_equally_frequent_words_are_kept_in_alphabetical_order():
    words, _ = count(["j i h g f e d c b a"], size=5)
    assert words == [(letter, 1) for letter in "abcde"]


def test_the_ascii_alphabet_drops_other_words_whole():
    words, pairs = count(["the café isn't the shop"], pattern=vocabulary.ASCII_WORDS)
    assert (words, pairs) == ([("the", 2), ("shop", 1)], {("the", "shop"): 1})


def test_counts_stay_exact_when_tasks_must_pass_them_on_early(monkeypatch):
    monkeypatch.setattr(scanner, "CHUNK_BYTES", 300)
    monkeypatch.setattr(vocabulary, "MAX_DISTINCT_TOKENS", 20)
    monkeypatch.setattr(bigrams, "MAX_DISTINCT_TOKENS", 5)
    monkeypatch.setattr(bigrams, "MAX_DISTINCT_BIGRAMS", 20)
    texts = reference.awkward_texts(200, seed=7)
    assert count(texts, 10) == reference.count(texts, 10)


@pytest.mark.parametrize(("late_words", "n_passes"), [("", 1), ("zebra yak ", 2)])
def test_a_guessed_vocabulary_saves_a_pass_and_never_changes_a_count(
    mvlib, tmp_path, monkeypatch, late_words, n_passes
):
    rng, words = random.Random(0), [a + b for a in "abcdef" for b in "aeiou"]
    texts = [" ".join(rng.choices(words, range(30, 0, -1), k=20)) for _ in range(20_000)]
    texts += [late_words * 10_000]
    pq.write_table(pa.table({"text": texts}), tmp_path / "pages.parquet")
    passes, count_and_spread = [], bigrams._count_and_spread
    monkeypatch.setattr("mvlib.commands.bigrams.WORTH_GUESSING_BYTES", 0)
    monkeypatch.setattr(bigrams, "SAMPLE_BYTES", 1)
    monkeypatch.setattr(
        bigrams, "_count_and_spread", lambda *given: passes.append(1) or count_and_spread(*given)
    )
    size = 25 if late_words else 4
    result = mvlib("bigrams", tmp_path / "pages.parquet", "--vocab-size", size)
    pairs = result.table("bigrams").set_index(["first", "second"])["count"].to_dict()
    found = list(result.table("vocabulary").itertuples(index=False, name=None))
    assert (found, pairs) == reference.count(texts, size)
    assert (len(passes), result.metrics["records"]) == (n_passes, len(texts))


@pytest.mark.spark
@pytest.mark.parametrize("partitions", [1, 3, 17])
def test_counts_on_spark_do_not_depend_on_partitions_or_row_order(spark, partitions):
    texts = reference.awkward_texts(200, seed=0)
    shuffled = random.Random(partitions).sample(texts, len(texts))
    engine = SparkEngine(spark.sparkContext, partitions)
    assert count(shuffled, 30, partitions, engine) == reference.count(texts, 30)


def test_a_lexicon_tells_a_million_similar_strings_apart():
    strings = pa.array([f"a-long-common-prefix-{number}" for number in range(1_000_000)])
    lexicon = Lexicon(strings[:1000])
    assert np.array_equal(lexicon.add(Spans.of(strings)), np.arange(len(strings)))
    assert lexicon.strings().to_pylist()[-1] == "a-long-common-prefix-999999"
    assert lexicon.find(Spans.of(pa.array(["a-long-common-prefix-"]))).tolist() == [ABSENT]


def test_a_million_word_vocabulary_keeps_its_last_words_apart():
    letters = np.random.default_rng(0).choice(list(string.ascii_lowercase), (1_050_000, 8))
    words = np.unique(letters.view("U8")).tolist()[:1_000_000]
    found, pairs = count([f"{words[-1]} {words[-2]}", "\n".join(words[:-2])], size=1_000_000)
    assert [word for word, _ in found] == words
    assert pairs == {(words[-1], words[-2]): 1}


def test_terms_are_stems_without_stop_words_named_by_their_commonest_spelling():
    texts = ["The players played the games", "games and a game of mp3 MP3 in 1999 1999 once"]
    terms = fit_terms(pages_from_table(texts).shards, TermSettings())
    assert terms.names == ["games", "mp3"]
    counts = terms.count(pa.array(["Game, games!", None, "unknown mp3", ""]))
    assert counts.toarray().tolist() == [[2, 0], [0, 0], [0, 1], [0, 0]]
