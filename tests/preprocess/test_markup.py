import pyarrow as pa
import pytest

from mvlib.preprocess.markup import Markup
from tests.preprocess.corpora import cleaned


def plain(text):
    return Markup().plain(pa.array([text], pa.large_string()))[0].as_py()


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ('<p class="x">Fish &amp; <b>chip</b>s</p><p>Peas</p>', "Fish & chips Peas"),
        ("<style>p {color: red}</style><script>var x</script><div>Fish</div>", "Fish"),
        ('Fish<br>chips <img src="a.png" alt="enter image description here">', "Fish chips"),
        ("&lt;p&gt;Fish &amp;amp; chips&lt;/p&gt;", "Fish & chips"),
        ("Caf&eacute; &#8364;5 AT&T &copy", "Café €5 AT&T &copy"),
        ("<html><title>Fish</title><nav>Menu</nav><p>Chips</p></html>", "Fish Chips"),
        ('[caption id="a" width="3"]Fish[/caption] [url=x]chips[/url]', "Fish chips"),
        ("Fish https://t.co/a1?b=c&d=e www.example.org/x pic.twitter.com/Ab chips", "Fish chips"),
        ("[Fish](http://example.org/a_b) and chips", "[Fish]( ) and chips"),
        ("见http://example.cn/a音乐", "见 音乐"),
        ("Fish\n[No abstract available]", "Fish"),
        ("Fish\r\nN/A\r\n[deleted]", "Fish"),
        ("[removed]", ""),
        ("Use <script> with <br> if a<b, then stop", "Use <script> with if a<b, then stop"),
        ("<article>Fish</article> bbc.co.uk/news/a", "Fish"),
    ],
)
def test_only_the_words_of_a_cell_are_left(cell, words):
    assert plain(cell).split() == words.split()


@pytest.mark.parametrize(
    "text",
    [
        "How do I centre a <div> after a <script> tag?",
        "if a<b and c>d, use List<String>",
        "The stain was removed, and no abstract available online says how.",
        "[code review] of ASP.NET/C# and/or node.js, at amazon.com",
        "Why is x[i] null, and a[b] too?",
    ],
)
def test_text_that_only_resembles_markup_stays(text):
    assert plain(text) == text


def test_a_title_stays_on_its_own_line():
    assert plain("Fish\n<b>Chips</b> and peas") == "Fish\nChips and peas"


@pytest.mark.parametrize(
    ("text", "on_a_site", "in_a_table"),
    [
        ("404 Not Found\nnginx/1.18.0", True, True),
        ("Error 503", True, True),
        ("Page not found | Jo's Blog\nThe page you were looking for has moved.", True, True),
        ("Oops! That page can’t be found.\nMaybe try a search?", True, False),
        ("Beispiel GmbH – Seite nicht gefunden\nZurück zur Startseite", True, False),
        ("example.com is for sale\nMake an offer", True, False),
        ("Access denied\nSince Monday I cannot open my payroll account.", False, False),
        ("Error 404 (Not Found)!!1\nThe requested URL was not found on this server.", True, True),
        ("Forbidden - Wikipedia\nForbidden is an American thrash metal band.", False, False),
        ("Fiat - 500 | Used cars\nA small city car, in good condition.", False, False),
        ("Enable cookies in Safari\nOpen the settings.", False, False),
        ("Why does Apache say 404 Not Found?\nIt does so on this server only.", False, False),
        ("Forbidden Planet\nA film of 1956", False, False),
        ("404 Not Found\n" + "This status has a long history. " * 30, False, False),
    ],
)
def test_a_short_page_whose_title_is_an_error_is_set_aside(text, on_a_site, in_a_table):
    found = cleaned([text, text, "Fish"], url=["http://a.org/", None, None])
    assert found["set aside"].notna().tolist() == [on_a_site, in_a_table, False]
