"""Files of many records in formats that mvlib does not read."""

import pytest

TEXTS = [f"Some words about subject number {n}" for n in range(80)]
FORMS = {
    "trec.txt": "<DOC>\n<DOCNO> {n} </DOCNO>\n<TEXT>\n{text}\n</TEXT>\n</DOC>\n",
    "posts.xml": '<row Id="{n}" Body="{text}" />\n',
    "mallet.txt": "doc{n}\tlabel\t{text}\n",
    "lines.txt": "{text}\n",
    "fasttext.txt": "__label__a {text}\n",
    "library.bib": "@article{{key{n},\n  title = {{{text}}}\n}}\n\n",
    "library.ris": "TY  - JOUR\nTI  - {text}\nER  - \n\n",
    "inbox.mbox": "From someone@example.org Mon Jan  1 00:00:00 2024\nSubject: {n}\n\n{text}\n\n",
}


def bundle(name):
    return "".join(FORMS[name].format(n=n, text=text) for n, text in enumerate(TEXTS))


@pytest.mark.parametrize("name", FORMS)
def test_a_file_of_many_records_is_refused_with_the_way_out(refusal, write, name):
    message = refusal("cluster", write(name, bundle(name)))
    assert f"{name} holds many" in message
    assert "--lines" in message


def test_a_handful_of_such_files_is_refused_too(refusal, write):
    files = [write(f"in/{n}.txt", bundle("lines.txt") + str(n)) for n in range(5)]
    assert "holds many lines" in refusal("facets", files[0].parent)


def test_the_ways_out_work(ingest, write):
    file = write("lines.txt", bundle("lines.txt"))
    assert sorted(ingest(file, "--lines").texts.values()) == sorted(TEXTS)
    assert len(ingest(file, "--format", "text").pages) == 1


def test_ordinary_documents_pass(ingest, write):
    assert len(ingest(write("book.txt", "\n\n".join(TEXTS))).pages) == 1
    files = [write(f"in/{n}.txt", bundle("lines.txt")) for n in range(30)]
    write("in/list.txt", bundle("mallet.txt"))
    assert len(ingest(files[0].parent).pages) == 31
