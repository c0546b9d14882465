// Comments on the lines of a diff. They are drafts of the form that sends them.
import { draftOf, setDraft } from "./forms.js";

const PREFIX = "line:";
const target = () => document.querySelector("form[data-comments]");
const boxes = () => [...document.querySelectorAll(".comment")];
const written = (form) => Object.entries(draftOf(form)).filter(([name]) => name.startsWith(PREFIX));
const placeIn = (name) => JSON.parse(name.slice(PREFIX.length));

// The line's text is part of the name, so that a comment never moves to other code.
function nameOf(row) {
  const [number, code] = [...row.children].map((part) => part.textContent);
  return PREFIX + JSON.stringify([row.closest(".file").dataset.path, number, row.className === "del", code]);
}

function rowOf(name) {
  const [path, number] = placeIn(name);
  const file = [...document.querySelectorAll(".file")].find((each) => each.dataset.path === path);
  const buttons = [...(file?.querySelectorAll(".chunk > div > button") ?? [])];
  return buttons.find((each) => each.textContent === number && nameOf(each.parentNode) === name)?.parentNode;
}

function label(name) {
  const [path, number, isRemoved] = placeIn(name);
  return `${path}:${number}${isRemoved ? " (a removed line)" : ""}`;
}

function makeBox(name, text) {
  const box = Object.assign(document.createElement("label"), { className: "comment", textContent: label(name) });
  const field = Object.assign(document.createElement("textarea"), { value: text, rows: 2, dir: "auto" });
  field.placeholder = "What should change here?";
  box.dataset.name = name;
  box.append(field);
  field.addEventListener("input", () => {
    setDraft(target(), name, field.value || undefined);
    showCount();
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    box.previousElementSibling?.querySelector("button")?.focus();
    if (!field.value) box.remove();
  });
  return box;
}

function showCount() {
  const count = written(target()).length;
  const said = count ? `with ${count} comment${count === 1 ? "" : "s"} on lines` : "";
  for (const place of document.querySelectorAll("[data-comment-count]")) place.textContent = said;
}

export function commentOn(row) {
  if (!target()) return;
  const name = nameOf(row);
  let box = boxes().find((each) => each.dataset.name === name);
  if (!box) row.after((box = makeBox(name, "")));
  box.querySelector("textarea").focus();
}

/** A comment whose line is not on this page goes into the form itself. */
export function restoreComments() {
  const form = target();
  if (!form) return;
  for (const [name, text] of written(form)) {
    if (boxes().some((box) => box.dataset.name === name)) continue;
    const row = rowOf(name);
    if (row) row.after(makeBox(name, text));
    else form.querySelector("[data-comments-elsewhere]").append(makeBox(name, text));
  }
  showCount();
}

export const commentsFor = (form) =>
  written(form).map(([name, text]) => `${label(name)}\n> ${placeIn(name)[3].trim().slice(0, 200)}\n${text}`);

export function clearComments() {
  for (const box of boxes()) box.remove();
}
