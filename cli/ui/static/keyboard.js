const STOPS = "main :is(a.title, .need h3 a, a.lane, a.card, a.node, a.option, .option > summary, .file > summary, .thread > summary)";

function step(selector, by) {
  const all = [...document.querySelectorAll(selector)];
  const next = all[Math.max(all.indexOf(document.activeElement) + by, 0)];
  next?.focus();
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("textarea, select, input")) {
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
      // Words that were typed are never sent with an approval, which would drop them.
      target.form.requestSubmit(target.form.querySelector("[data-default]"));
    } else if (key === "Escape") target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const bound = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (bound) bound.matches("input") ? bound.focus() : bound.click();
  else if (key === "j" || key === "k") step(STOPS, key === "j" ? 1 : -1);
  else if (/^Arrow(Up|Down)$/.test(key) && target.matches(".chunk button")) step(".chunk button", key === "ArrowUp" ? -1 : 1);
  else return;
  event.preventDefault();
});
