"""Files of many records in formats that mvlib does not read."""

import textwrap

import pytest

from tests.clustering.planted import planted_pages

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


@pytest.mark.parametrize(
    "text", ["\n\n".join(TEXTS), "% Encoding: UTF-8\n" + bundle("library.bib")]
)
def test_no_model_is_fitted_to_one_long_text_whatever_its_form(refusal, write, text):
    assert "holds a long text" in refusal("cluster", write("a.txt", text))


@pytest.mark.parametrize("command", ["cluster", "facets"])
def test_one_long_document_can_be_placed(mvlib, write, tmp_path, command):
    (pages := planted_pages(100)).to_parquet(tmp_path / "pages.parquet")
    model = mvlib(command, tmp_path / "pages.parquet", "-k", 4).folder
    document = write("a.txt", textwrap.fill(" ".join(pages.text[::4])))
    assert mvlib("apply", model, document).metrics["pages"] == 1
