import pyarrow as pa
import pytest

from mvlib.report.content import Branch, Card, Cards, Item, Outline, Plot, Report, Table
from mvlib.report.parts import page_map
from mvlib.report.render import render_html
from tests.report.browser import browse

MARKUP = '"></title><img src=x onerror="window.ran=1"><script>window.ran=1</script>' + "long" * 60


def card(name, *terms, pages=()):
    return Card(name, name, "", {"Terms": list(map(Item, terms))}, {"Typical pages": pages})


def map_of(texts, card):
    dots = [{"id": t, "group": 0, "snippet": t, "x": n / 5, "y": 0.5} for n, t in enumerate(texts)]
    return page_map(pa.Table.from_pylist(dots), {0: card})


TREE = [
    Branch(1, 9, card("games")),
    Branch(2, 6, card("board")),
    Branch(3, 4, card("go", "stones")),
    Branch(3, 2, card("chess", "c++", "part")),
    Branch(2, 3, card("arcade", "art")),
    Branch(1, 5, card("mail")),
]


def test_the_tree_opens_by_click_by_search_and_from_the_map(tmp_path):
    sections = [Outline("Tree", TREE), map_of(["a page"], TREE[2].card)]
    steps = """
        const names = () => shown("summary span").map((node) => node.textContent).join(" ");
        const seen = [names()];
        await click(all("summary")[0]); seen.push(names());
        for (const word of ["C++", "art", "board", "terms", ""]) { type(word); seen.push(names()); }
        await click(all("circle")[0]); seen.push(names());
        type(""); await click(all("button")[0]); seen.push(names());
        return seen;"""
    assert browse(render_html(Report("Tree", sections=sections)), steps, tmp_path) == [
        "games mail",
        "games board arcade mail",
        "games board chess",
        "games arcade",
        "games board",
        "",
        "games mail",
        "games board go chess arcade mail",
        "games board go chess arcade mail",
    ]


def test_a_search_leads_with_the_word_itself_and_links_reach_hidden_cards(tmp_path):
    cards = [card(f"w{n}") for n in range(99)] + [card("river", "bank"), card("bank")]
    sections = [Table("Links", ["Card"], [[cards[90].link]]), Cards("Words", cards)]
    steps = """
        const byPlace = (a, b) => a.style.order - b.style.order;
        const ids = () => shown("article").sort(byPlace).map((node) => node.id);
        const before = ids().includes("w90");
        await click(all("td a")[0]);
        const after = ids().includes("w90");
        type("Bank");
        return [before, after, ids()];"""
    seen = browse(render_html(Report("Words", sections=sections)), steps, tmp_path)
    assert seen == [False, True, ["bank", "river"]]


@pytest.mark.parametrize("width", [500, 1300])
def test_users_text_stays_text_and_inside_the_window(tmp_path, width):
    ids = ["javascript:window.ran=1", "#a", "//example.org", f"https://example.org/{MARKUP}"]
    pages = [Item.page(id, MARKUP) for id in ids]
    first, second = (card(MARKUP, MARKUP, pages=pages)._replace(anchor=a) for a in "ab")
    sections = [
        Outline("Tree", [Branch(1, 1, first)]),
        map_of([MARKUP] * 5, first),
        Cards("Cards", [second]),
        Table("Table", ["Text"], [[MARKUP]]),
        Plot("Plot", "x", "y", {MARKUP[:40]: ([1, 2], [3, 4]), "other": ([1], [2])}),
    ]
    steps = """
        all("details")[0].open = true;
        const links = all("a").map((node) => node.getAttribute("href"));
        return {
          ran: Boolean(window.ran),
          fetched: performance.getEntriesByType("resource").length,
          images: all("img").map((image) => image.naturalWidth > 0),
          outside: [...new Set(links.filter((link) => link[0] !== "#"))],
          broken: links.filter((link) => link[0] === "#" && !all(link).length),
          overflows: document.documentElement.scrollWidth > innerWidth,
        };"""
    page = render_html(Report("Markup", {"Fact": MARKUP}, [MARKUP], sections=sections))
    assert browse(page, steps, tmp_path, width) == {
        "ran": False,
        "fetched": 0,
        "images": [True],
        "outside": ids[-1:],
        "broken": [],
        "overflows": False,
    }
