import gzip
import itertools
import pickle

import pyarrow as pa
import pytest

from mvlib.commands.items import read_counts
from mvlib.engine import ThreadEngine
from mvlib.errors import MvlibError
from mvlib.settings.sources import InputSettings
from mvlib.settings.text import BigramSettings
from mvlib.sources.cells import aggregated
from tests.sources.jobs import job_on

BAG = "3\n2\n3\n1 1 4\n1 2 1\n3 2 7\n"


@pytest.fixture
def read(tmp_path):
    def read(path, engine=None, **words):
        job = job_on(engine or ThreadEngine(), tmp_path / "out")
        counts = read_counts(job, InputSettings(paths=[str(path)]), BigramSettings(**words))
        return counts, job.metrics

    return read


def rows_of(counts):
    return {
        id: row
        for ids, matrix in counts.shards.collect(lambda block: block)
        for id, row in zip(ids.to_pylist(), matrix.toarray().tolist(), strict=True)
    }


def test_bigram_lines_are_summed_and_cut_to_the_largest_totals(read, write):
    lines = "of the\t5000000000\r\nOf The\t2\n<s> the\t9\n1st of\t9\nthe end\t3\nrare end\t1\n"
    counts, metrics = read(write("2gm.txt.gz", gzip.compress(lines.encode())), vocab_size=3)
    assert (counts.of, counts.terms) == ("words", ["the", "of", "end"])
    assert rows_of(counts) == {"the": [0, 0, 3], "of": [5000000002, 0, 0], "end": [0, 0, 0]}
    assert metrics["set_aside"] == {"bigram with a non-word": 2}


@pytest.mark.parametrize(
    "content",
    ["a\tb\t1200\n", "a b 1200\n", '"a b";"1.2E+03"\n', "w1,w2,count\n" + "a,b,600.0\n" * 2],
)
def test_bigram_lines_may_come_from_a_spreadsheet(read, write, content):
    assert rows_of(read(write("a.txt", content))[0]) == {"a": [0, 1200], "b": [0, 0]}


def test_a_bigrams_result_is_used_as_given(read, write, mvlib):
    counts, _ = read(mvlib("bigrams", write("a.txt", "the cat. the cat. the. dog")).folder)
    assert counts.terms == ["the", "cat", "dog"]
    assert rows_of(counts) == {"the": [0, 2, 0], "cat": [0, 0, 0], "dog": [0, 0, 0]}


def test_a_bag_of_words_has_a_row_for_every_document(read, write, engine):
    write("vocab.x.txt", "the\r\nmp3\r\n")
    counts, _ = read(write("docword.x.txt.gz", gzip.compress(BAG.encode())), engine=engine)
    assert (counts.of, counts.terms, counts.n_items) == ("pages", ["the", "mp3"], 3)
    assert rows_of(counts) == {"1": [4, 1], "2": [0, 0], "3": [0, 7]}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("docword.x.txt", BAG.removesuffix("3 2 7\n"), "2 entries, and its header says 3"),
        ("docword.x.txt", BAG.replace("3 2 7", "3 9 7"), "line 6"),
        ("docword.y.txt", BAG, "vocab.y.txt"),
        ("2gm.txt", "a b\t1\nb c\t2\nc d\tmany\n", "line 3"),
        ("3gm.txt", "a b c\t1\n", "only bigrams"),
    ],
)
def test_faulty_counts_are_explained(read, write, name, content, expected):
    write("vocab.x.txt", "the\nmp3\n")
    with pytest.raises(MvlibError, match=expected):
        read(write(name, content))


@pytest.mark.parametrize(
    "content", ["Some prose.\n", "text\tyear\nred wine\t1999\nold oak\t2001\n", ""]
)
def test_pages_are_not_counts(read, write, content):
    assert read(write("a.txt", content))[0] is None


def test_a_typed_size_cuts_a_larger_vocabulary_even_if_it_is_the_default(read, write, mvlib):
    words = map("".join, itertools.product("abcdefghijklmnopqr", repeat=3))
    counted = mvlib("bigrams", write("a.txt", " ".join(words)), "--vocab-size", 5500).folder
    assert len(read(counted)[0].terms) == 5500
    assert len(read(counted, vocab_size=5000)[0].terms) == 5000


def test_a_vocabulary_that_repeats_a_word_is_refused(read, write):
    write("vocab.a.txt", "cat\ncat\n")
    with pytest.raises(MvlibError, match="'cat' twice"):
        read(write("docword.a.txt", BAG))


def test_summed_counts_travel_at_their_own_size():
    sums = aggregated(pa.table({"id": range(200_000), "count": range(200_000)}), ["id"], "sum")
    assert len(pickle.dumps(sums)) < 1.1 * sums.nbytes
