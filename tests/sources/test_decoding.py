import json

import pytest

from tests.sources.crawls import response

TEXTS = [f"naïve café – {n}" for n in range(1, 101)]
LINES = {
    "a.csv": ["text", *TEXTS[1:]],
    "a.jsonl": [json.dumps({"text": text}, ensure_ascii=False) for text in TEXTS],
    "a.json": [
        "[",
        *(json.dumps({"text": text}, ensure_ascii=False) + "," for text in TEXTS[1:-1]),
        json.dumps({"text": TEXTS[-1]}) + "]",
    ],
    "a.txt": TEXTS,
}
SOUND = set(TEXTS[1:]) - {TEXTS[49]}


@pytest.fixture(params=LINES)
def stray(request, write):
    """A UTF-8 file with one byte of another encoding in line 50."""
    content = "\n".join(LINES[request.param]).encode()
    return write(request.param, content.replace(b" 50", b" 50\xe9"))


def test_a_byte_that_does_not_fit_damages_only_its_row(ingest, refusal, stray):
    arguments = stray, "--lines", "--encoding", "utf-8"
    assert f"{stray}, line 50:" in refusal("ingest", *arguments)
    result = ingest(*arguments, "--skip-bad", 1)
    assert set(result.texts.values()) >= SOUND
    assert [row["position"] for row in result.rejected] == [50]


def test_an_abandoned_file_says_that_its_rest_is_lost(ingest, refusal, write):
    file = write("a.json", '[\n{"text": "a"},\n{oops},\n{"text": "b"}]')
    assert "rest of the file" in refusal("ingest", file)
    result = ingest(file, "--skip-bad", 1)
    assert "rest of the file not read" in result.summary
    assert "rest of the file not read" in result.rejected[0]["reason"]


@pytest.mark.parametrize("encoding", ["utf-16", "hex"])
def test_an_encoding_that_cannot_apply_is_explained(refusal, write, encoding):
    assert "--encoding" in refusal(
        "ingest", write("a.csv", "id,text\n1,a\n"), "--encoding", encoding
    )


def test_a_page_is_decoded_as_its_server_declared(ingest, write):
    pages = [("iso-8859-2", "Łódź".encode("iso-8859-2")), ("none-such", "Łódź".encode())]
    crawl = (
        response(name, body, content_type=f"text/html; charset={name}") for name, body in pages
    )
    assert list(ingest(write("a.warc", b"".join(crawl))).texts.values()) == ["Łódź"] * 2


def test_a_stray_byte_far_down_a_utf8_file_is_named(refusal, write):
    content = ("text\n" + "Съешь ещё этих булок\n" * 300).encode() + b"caf\xe9 noir\n"
    assert "line 302: a byte near" in refusal("ingest", write("a.csv", content))
