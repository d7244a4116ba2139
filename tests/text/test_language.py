from collections import Counter

import pytest

from mvlib.errors import MvlibError
from mvlib.settings.text import TermSettings
from mvlib.text.language import main_language, stems_of


def language_of(text):
    return main_language(*zip(*Counter(text.split()).most_common(), strict=True))


def stems(text, **settings):
    words, counts = zip(*Counter(text.split()).most_common(), strict=True)
    return dict(zip(words, stems_of(words, counts, TermSettings(**settings)), strict=True))


@pytest.mark.parametrize(
    ("language", "text", "stop_word", "word", "stem"),
    [
        ("english", "the cats are in the house and it's warm", "it's", "cats", "cat"),
        ("german", "die katzen sind in dem haus und es ist warm", "und", "katzen", "katz"),
        ("french", "les chats sont dans la maison et c'est chaud", "c'est", "chats", "chat"),
        ("spanish", "los gatos están en la casa y el sol brilla", "los", "gatos", "gat"),
        ("russian", "кошки в доме и они не спят", "они", "кошки", "кошк"),
    ],
)
def test_stop_words_and_stems_follow_the_main_language(language, text, stop_word, word, stem):
    found = stems(text)
    assert (language_of(text), found[stop_word], found[word]) == (language, None, stem)


def test_content_words_are_no_stop_words():
    assert all(stems("system computer fire bill interest mill").values())


def test_keywords_without_prose_are_taken_for_english():
    assert language_of("kick snare drum loop bass synth pad lo fi") == "english"


def test_a_named_language_wins():
    assert stems("the und katzen", language="DE") == {
        "the": "the",
        "und": None,
        "katzen": "katz",
    }
    assert stems("the cats", language="none") == {"the": "the", "cats": "cats"}
    with pytest.raises(MvlibError, match="one of auto, none, arabic"):
        TermSettings.checked({"language": "klingon"})


def test_own_stop_words_come_as_words_or_files_and_cover_inflections(tmp_path):
    (tmp_path / "words.txt").write_text("Product\r\n# dog\r\n", "utf-8-sig")
    found = stems("the products acme dog", stop_words=["ACME", str(tmp_path / "words.txt")])
    assert found == {"the": None, "products": None, "acme": None, "dog": "dog"}


def test_a_number_on_a_word_neither_hides_the_language_nor_escapes_the_stop_words():
    text = "die katzen sind in dem haus und der html5 " * 9 + "die2 sind1 dem3 1und1 der1 html"
    found = stems(text, stop_words=["html5"])
    assert list(filter(None, found.values())) == ["katz", "haus"]
