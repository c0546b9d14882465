// What the person has typed, which outlives updates, other pages and a reload until it is sent.
import { request } from "./key.js";

const drafts = JSON.parse(sessionStorage.getItem("drafts") ?? "{}");
const isTick = (field) => field.type === "checkbox" || field.type === "radio";
const nameOf = (field) => (field.type === "checkbox" ? `${field.name}=${field.value}` : field.name);
// A form's own properties are hidden by its fields, and one of those is named "id".
const idOf = (form) => form.getAttribute("id");

export const draftOf = (form) => drafts[idOf(form)] ?? {};
export const isEdited = (field) => Boolean(field.form) && Object.hasOwn(draftOf(field.form), nameOf(field));

export function setDraft(form, name, value) {
  const draft = (drafts[idOf(form)] ??= {});
  if (value === undefined) delete draft[name];
  else draft[name] = value;
  save();
}

function save() {
  try {
    sessionStorage.setItem("drafts", JSON.stringify(drafts));
  } catch (error) {
    if (error.name !== "QuotaExceededError") throw error; // The drafts are still in memory.
  }
}

export function discard(form) {
  delete drafts[idOf(form)];
  save();
  form.reset();
}

/** A draft remembers which version it was written for. */
export function noteEdit(field) {
  for (const pinned of field.form.querySelectorAll("[data-pinned]")) setDraft(field.form, pinned.name, pinned.value);
  setDraft(field.form, nameOf(field), field.type === "checkbox" ? field.checked : field.value);
}

export function restoreDrafts() {
  for (const form of document.querySelectorAll("form[method=post]")) {
    for (const field of [...form.elements].filter(isEdited)) {
      const value = draftOf(form)[nameOf(field)];
      if (field.matches("[data-pinned]")) {
        const latest = field.dataset.latest ?? field.value;
        field.value = value;
        keepPinned(field, latest);
      } else if (isTick(field)) field.checked = value === true || value === field.value;
      else if (field.value !== value) field.value = value;
    }
  }
}

/** Keeps the value that the person has seen, and marks the form if the server now has another. */
export function keepPinned(field, latest) {
  field.dataset.latest = latest;
  field.classList.toggle("outdated", latest !== field.value);
}

export function repin(form) {
  for (const field of form.querySelectorAll(".outdated")) {
    field.value = field.dataset.latest;
    field.classList.remove("outdated");
    setDraft(form, field.name, undefined);
  }
  form.querySelector("output").textContent = "";
}

function valuesOf(form, button) {
  const values = {};
  const changesOnly = form.hasAttribute("data-changes-only"); // Another's edit to any other field stands.
  for (const field of form.elements) {
    if (!field.name || (field.type === "submit" && field !== button) || (isTick(field) && !field.checked)) continue;
    if (changesOnly && field.type !== "hidden" ? isEdited(field) : field.value) {
      values[field.name] = field.name in values ? `${values[field.name]}\n${field.value}` : field.value;
    }
  }
  return values;
}

/** Resolves to the server's reply, or to nothing if it was not done. */
export async function submit(form, button, comments) {
  if (form.ariaBusy || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const problem = form.querySelector("output");
  const values = valuesOf(form, button);
  if (form.querySelector("textarea[name=text]")) values.text = [values.text, ...comments].filter(Boolean).join("\n\n");
  form.ariaBusy = "true";
  problem.textContent = "";
  let result;
  try {
    const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
    const reply = await request(address, { method: "POST", body: JSON.stringify(values) });
    const isJson = reply.headers.get("Content-Type") === "application/json";
    result = isJson ? await reply.json() : { error: `${reply.statusText}. See the terminal of \`swarm ui\`.` };
  } catch {
    result = { error: "No answer came from `swarm ui`, so this may not have been done. Your text is kept." };
  }
  form.ariaBusy = null;
  if (result.error) {
    if (!problem.isConnected) return { said: result.error };
    problem.replaceChildren(...result.error.split("`").map((part, at) => (at % 2 ? asCode(part) : part)));
    problem.scrollIntoView({ block: "nearest" });
    return;
  }
  discard(form);
  return result;
}

const asCode = (text) => Object.assign(document.createElement("code"), { textContent: text });
