const PAGE = 48;

for (const grid of document.querySelectorAll(".cards")) {
  const search = grid.previousElementSibling;
  const more = grid.nextElementSibling;
  const cards = [...grid.children].map((node) => ({
    node,
    title: node.firstElementChild.textContent.toLowerCase(),
    text: node.textContent.toLowerCase(),
  }));
  let limit = PAGE;

  const show = () => {
    const query = search.value.trim().toLowerCase();
    const rank = (card) => (card.title === query ? 0 : card.title.includes(query) ? 1 : 2);
    const found = cards.filter((card) => card.text.includes(query)).sort((a, b) => rank(a) - rank(b));
    for (const { node } of cards) node.hidden = `#${node.id}` !== location.hash;
    found.slice(0, limit).forEach(({ node }, place) => {
      node.hidden = false;
      node.style.order = place - limit;
    });
    more.hidden = found.length <= limit;
  };
  // A link may point at a card that is not shown yet.
  const follow = () => {
    show();
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
  };

  search.addEventListener("input", () => { limit = PAGE; show(); });
  more.addEventListener("click", () => { limit += 4 * PAGE; show(); });
  addEventListener("hashchange", follow);
  follow();
}
