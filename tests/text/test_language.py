import pyarrow as pa
import pytest

from mvlib.errors import MvlibError
from mvlib.settings.text import TermSettings
from mvlib.text.language import stems_of
from mvlib.text.segmentation import WORD_BREAK, as_written, segment
from mvlib.utils.languages import code_of


def stems(text, language="en", **settings):
    checked, words = TermSettings(language=language, **settings), text.split()
    return dict(zip(words, stems_of(words, checked.language, checked.stop_words), strict=True))


@pytest.mark.parametrize(
    ("language", "text", "stop_word", "word", "stem"),
    [
        ("english", "the cats are in the house and it's warm", "it's", "cats", "cat"),
        ("german", "die katzen sind in dem haus und es ist warm", "und", "katzen", "katz"),
        ("french", "les chats sont dans la maison et c'est chaud", "c'est", "chats", "chat"),
        ("spanish", "los gatos están en la casa y el sol brilla", "los", "gatos", "gat"),
        ("russian", "кошки в доме и они не спят", "они", "кошки", "кошк"),
        ("finnish", "kissat ovat talossa ja nukkuvat", "ovat", "talossa", "talo"),
        ("thai", "แมว อยู่ ใน บ้าน", "ใน", "แมว", "แมว"),
    ],
)
def test_stop_words_and_stems_follow_the_language(language, text, stop_word, word, stem):
    found = stems(text, language)
    assert (found[stop_word], found[word]) == (None, stem)


def test_content_words_are_no_stop_words():
    assert all(stems("system computer fire bill interest mill").values())


def test_english_stop_words_go_from_every_language_but_none():
    assert stems("the und katzen", "DE") == {"the": None, "und": None, "katzen": "katz"}
    assert stems("the cats", "none") == {"the": "the", "cats": "cats"}
    with pytest.raises(MvlibError, match="language should be a language's name or code"):
        TermSettings.checked({"language": "elvish"})


def test_own_stop_words_come_as_words_or_files_and_cover_inflections(tmp_path):
    (tmp_path / "words.txt").write_text("Product\r\n# dog\r\n", "utf-8-sig")
    found = stems("the products acme dog", stop_words=["ACME", str(tmp_path / "words.txt")])
    assert found == {"the": None, "products": None, "acme": None, "dog": "dog"}


def test_a_number_on_a_word_does_not_escape_the_stop_words():
    found = stems("katzen haus die2 sind1 1und1 html html5", "de", stop_words=["html5"])
    assert list(filter(None, found.values())) == ["katz", "haus"]


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("de", ["de", "DE", "de-AT", "deu", "deu_Latn", "deu,eng", " German "]),
        ("zh", ["zh-Hant", "zho_Hans", "cmn", "Chinese"]),
        ("he", ["iw", "heb"]),
        (None, ["", "und", "un", "Python", "C++", "42", "é"]),
    ],
)
def test_a_language_has_one_code(code, spellings):
    assert {code_of(spelling) for spelling in spellings} == {code}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我们喜欢音乐和电影", "我们 喜欢 音乐 和 电影"),
        ("新的iPhone手机，很好", "新的 iPhone 手机 ， 很好"),
        ("私は学生です", "私 は 学生 です"),
        ("ฉันชอบกินข้าว", "ฉัน ชอบ กิน ข้าว"),
        ("ខ្ញុំ\u200bចូលចិត្ត", "ខ្ញុំ ចូលចិត្ត"),
        ("ຂ້ອຍມັກແມວ", "ຂ້ອຍ ມັກ ແມວ"),
    ],
)
def test_scripts_without_spaces_are_cut_into_words(text, words):
    assert segment(pa.array([text]))[0].as_py().replace(WORD_BREAK, " ").split() == words.split()


def test_other_text_is_not_segmented():
    texts = ["it’s e-mail 3.14", "हिन्दी भाषा", "한국어 문장", "Tiếng Việt", "🙂", "", None]
    assert segment(pa.array([*texts, "音乐"])).to_pylist()[:-1] == texts


def test_a_phrase_is_spaced_as_its_script_is():
    assert [*map(as_written, ["配置 文件", "debian 开发", "mail client"])] == [
        "配置文件",
        "debian 开发",
        "mail client",
    ]
