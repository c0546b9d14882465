"use strict";
// Cards are made a page at a time, so that a large hive opens as fast as a small one. Text goes in as text.
const PAGE = 50;
const { cards, bodies } = JSON.parse(document.getElementById("cards").textContent);
const filter = document.getElementById("filter");
const dialog = document.querySelector("dialog");

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const factsOf = ([id, , priority, type, assignee, labels]) =>
  [id, `P${priority}`, type, assignee, ...labels].filter(Boolean).join(" · ");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function openCard(cell) {
  const [id, title] = cell;
  dialog.querySelector("h3").textContent = title;
  dialog.querySelector("p").textContent = factsOf(cell);
  const body = dialog.querySelector("div");
  if (Object.hasOwn(bodies, id)) body.innerHTML = bodies[id]; // The template has escaped it.
  else body.textContent = `The report has no room for the rest. Use: swarm hive show ${id}`;
  dialog.showModal();
}

function card(cell) {
  const button = element("button", element("bdi", cell[1]), element("small", factsOf(cell)));
  button.className = cell[2] < 2 ? "card urgent" : "card";
  button.addEventListener("click", () => openCard(cell));
  return element("li", button);
}

document.querySelectorAll(".column").forEach((column, place) => {
  const [list, more, total] = ["ol", ".more", ".total"].map((name) => column.querySelector(name));
  const all = total.textContent;
  let texts;
  let found = [];

  function showMore() {
    list.append(...found.slice(list.children.length, list.children.length + PAGE).map(card));
    more.hidden = list.children.length === found.length;
  }

  function search() {
    const words = folded(filter.value).split(/\s+/).filter(Boolean);
    if (words.length) texts ??= cards[place].map((cell) => folded(`${cell[1]} ${factsOf(cell)}`));
    // "P0" is a priority, although an id may hold those two characters.
    const has = (index, word) =>
      /^p[0-4]$/.test(word) ? `p${cards[place][index][2]}` === word : texts[index].includes(word);
    found = cards[place].filter((_, index) => words.every((word) => has(index, word)));
    total.textContent = words.length ? `${found.length.toLocaleString("en")} of ${all}` : all;
    list.replaceChildren();
    showMore();
  }

  more.addEventListener("click", showMore);
  filter.addEventListener("input", search);
  search();
});

const theme = document.getElementById("theme");
let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
theme.addEventListener("click", () => {
  isDark = !isDark;
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
});
theme.hidden = filter.hidden = false;
