"use strict";
// Cards are made a page at a time, so that a large hive opens as fast as a small one. Text goes in as text.
const PAGE = 50;
const cards = JSON.parse(document.getElementById("cards").textContent);
const filter = document.getElementById("filter");

function card([id, title, priority, type, assignee]) {
  const item = document.createElement("li");
  const facts = document.createElement("small");
  facts.textContent = [id, `P${priority}`, type, assignee].filter(Boolean).join(" · ");
  item.append(title, facts);
  item.classList.toggle("urgent", priority < 2);
  return item;
}

document.querySelectorAll(".column").forEach((column, place) => {
  const [list, more, total] = ["ol", "button", ".total"].map((name) => column.querySelector(name));
  const all = total.textContent;
  const texts = cards[place].map((each) => each.join(" ").toLowerCase());
  let found = [];

  function showMore() {
    list.append(...found.slice(list.children.length, list.children.length + PAGE).map(card));
    more.hidden = list.children.length === found.length;
  }

  function search() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    found = cards[place].filter((_, index) => words.every((word) => texts[index].includes(word)));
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
