const PAGE = 24;

const target = () => document.getElementById(location.hash.slice(1));
const queryOf = (section) => section.querySelector("input").value.trim().toLowerCase();
const tell = (section, count) => {
  const found = count ? `${count.toLocaleString("en")} found` : "Nothing found";
  section.querySelector("output").textContent = queryOf(section) && found;
};

// The lower-cased title and the users' text of a card, without its labels.
function searchable(node, title, body) {
  const copy = body.cloneNode(true);
  for (const label of copy.querySelectorAll("b, .note, summary")) label.remove();
  for (const part of copy.querySelectorAll("h3, li")) part.append(" ");
  const [name, text] = [title, copy].map((part) => part.textContent.toLowerCase());
  return { node, name, text: `${name} ${text}` };
}

// A match must start a word, so that "art" does not find "part"; scripts without spaces match anywhere.
function finder(query) {
  const literal = query.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const pattern = new RegExp(`(?<![\\p{Ll}\\p{N}])${literal}`, "u");
  return (text) => pattern.test(text);
}

function setUpCards(section) {
  const more = section.querySelector("button");
  const cards = [...section.querySelectorAll("article")].map((node) => searchable(node, node.firstElementChild, node));
  let limit = PAGE;

  const show = () => {
    const query = queryOf(section);
    const has = finder(query);
    const rank = (card) => (card.name === query ? 0 : has(card.name) ? 1 : 2);
    const found = cards.filter((card) => has(card.text)).sort((a, b) => rank(a) - rank(b));
    for (const { node } of cards) {
      node.hidden = true;
      node.style.order = 0;
    }
    found.slice(0, limit).forEach(({ node }, place) => {
      node.hidden = false;
      node.style.order = place - limit;
    });
    more.hidden = found.length <= limit;
    tell(section, found.length);
  };
  section.addEventListener("input", () => { limit = PAGE; show(); });
  more.addEventListener("click", () => { limit += 4 * PAGE; show(); });
  show();
}

function setUpOutline(section) {
  const toggle = section.querySelector("button");
  const branches = [...section.querySelectorAll("details[id]")].map((node) =>
    searchable(node, node.querySelector("span"), node.querySelector(".about")));
  const isLeaf = (node) => !node.querySelector("details");

  section.addEventListener("input", () => {
    const query = queryOf(section);
    const has = finder(query);
    const found = query ? branches.filter((branch) => has(branch.text)) : [];
    for (const { node, name } of branches) {
      node.open = false;
      node.hidden = Boolean(query);
      node.classList.toggle("match", Boolean(query) && has(name));
    }
    for (const { node } of found) {
      reveal(node);
      // A subject that matches can still be browsed.
      if (!found.some((other) => other.node !== node && node.contains(other.node))) {
        for (const below of node.querySelectorAll("details")) below.hidden = false;
      }
    }
    section.classList.toggle("searching", Boolean(query));
    tell(section, found.length);
  });
  toggle.addEventListener("click", () => {
    const opening = toggle.textContent === "Open all";
    for (const { node } of branches) node.open = opening && !isLeaf(node);
    toggle.textContent = opening ? "Close all" : "Open all";
  });
}

function setUpMap(section) {
  const [name, page] = section.querySelector(".caption").children;
  section.addEventListener("pointerover", ({ target: dot }) => {
    if (dot.tagName !== "circle") return;
    name.textContent = dot.parentNode.dataset.name;
    page.textContent = dot.textContent;
  });
}

function reveal(node) {
  node.hidden = false;
  const parent = node.parentElement.closest("details");
  if (parent) {
    parent.open = true;
    reveal(parent);
  }
}

// A link may point at a card that is hidden, or inside a closed branch.
function follow() {
  const node = target();
  if (!node) return;
  reveal(node);
  node.open = true;
  node.scrollIntoView({ block: node.matches("section") ? "start" : "nearest" });
}

document.querySelectorAll(".cards").forEach(setUpCards);
document.querySelectorAll(".outline").forEach(setUpOutline);
document.querySelectorAll(".pagemap").forEach(setUpMap);
addEventListener("hashchange", follow);
// The same link again changes no hash.
addEventListener("click", (event) => {
  if (event.target.closest("a")?.getAttribute("href") === location.hash) follow();
});
follow();
