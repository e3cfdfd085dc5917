// What every page does: local times, refusals beside their fields, and saying when it is out of touch.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const on = (type, handler) => document.addEventListener(type, handler);

// Times

const STYLES = {
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
  date: new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  exact: new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" }),
  relative: { format: relative },
};
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });

function relative(at) {
  const seconds = (at - Date.now()) / 1000;
  for (const [unit, size, least] of [["day", 86400, 2], ["hour", 3600, 2], ["minute", 60, 1]]) {
    if (Math.abs(seconds) >= least * size) return RELATIVE.format(Math.trunc(seconds / size), unit);
  }
  return seconds > 5 ? "in under a minute" : "just now";
}

function localise() {
  for (const time of all("time[data-style]")) {
    if (time.title && time.dataset.style !== "relative") continue;
    const at = new Date(time.dateTime);
    time.textContent = STYLES[time.dataset.style].format(at);
    time.title = STYLES.exact.format(at);
  }
}

localise();
setInterval(localise, 15000);
on("htmx:afterSwap", localise);

// A date field with data-instant is a day in the reader's zone, which the server gets as an instant.
for (const day of all("input[data-instant]")) {
  const instant = day.form.elements[day.dataset.instant];
  if (instant.value) day.value = new Date(instant.value).toLocaleDateString("sv");
  day.addEventListener("input", () => {
    instant.value = day.value && new Date(`${day.value}T${day.dataset.time}`).toISOString();
  });
}

// Refusals

function showRefusal(source, { message, field }) {
  const form = source.closest("form");
  const name = field ?? "";
  const visible = all("[name]:not([type=hidden])", form ?? source);
  const input = [name, name.split(".").at(-1), name.split(".")[0]]
    .map((candidate) => visible.find((one) => one.name === candidate))
    .find(Boolean);
  const note = Object.assign(document.createElement("p"), { className: "refusal", role: "alert" });
  note.textContent = input && message.startsWith(`${name}: `) ? message.slice(name.length + 2) : message;
  if (input) {
    note.id = "refusal";
    (input.closest(".field") ?? input.parentElement).append(note);
    input.setAttribute("aria-invalid", "true");
    input.setAttribute("aria-describedby", note.id);
    input.closest("details")?.setAttribute("open", "");
    input.focus();
  } else if (form) {
    form.append(note);
  } else {
    source.after(note);
  }
  note.scrollIntoView({ block: "nearest" });
}

function clearRefusals() {
  for (const note of all(".refusal")) note.remove();
  for (const input of all("[aria-invalid]")) input.removeAttribute("aria-invalid");
}

const isPoll = (source) => source.getAttribute("hx-trigger")?.includes("every");

on("htmx:beforeRequest", ({ detail }) => isPoll(detail.elt) || clearRefusals());

on("htmx:configRequest", ({ detail }) => {
  if (isPoll(detail.elt)) detail.timeout = 10000;
});

on("htmx:afterRequest", ({ detail: { xhr, requestConfig } }) => {
  const source = requestConfig.elt;
  const refused = xhr.status >= 400 && xhr.getResponseHeader("Content-Type") === "application/json";
  const lost = (xhr.status === 0 || xhr.status >= 500) && (!refused || isPoll(source));
  document.getElementById("offline").hidden = !lost;
  if (!lost) document.getElementById("signed-out").hidden = xhr.status !== 401;
  if (isPoll(source)) return;
  if (refused) showRefusal(source, JSON.parse(xhr.responseText));
  else if (lost) showRefusal(source, { message: "No answer came back. Check whether it was done before you try again." });
  else if (xhr.status >= 400) showRefusal(source, { message: `A proxy refused this with status ${xhr.status}.` });
});

// Updating in place keeps what the reader has unfolded, typed or been told.

Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "open";
Idiomorph.defaults.callbacks.beforeNodeMorphed = (node) => !node.matches?.("[data-keep]");
Idiomorph.defaults.callbacks.beforeNodeRemoved = (node) => !node.matches?.(".refusal");
on("input", ({ target }) => target.setAttribute("data-keep", ""));

// The count of waiting approvals

const TITLE = document.title;

function showWaiting(count) {
  for (const badge of all("[data-waiting]")) badge.textContent = badge.dataset.waiting = count;
  document.title = count === "0" ? TITLE : `(${count}) ${TITLE}`;
}

showWaiting(document.querySelector("[data-waiting]")?.dataset.waiting ?? "0");
document.getElementById("waiting")?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) showWaiting(detail.xhr.responseText);
});

// Small conveniences

on("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  if (!navigator.clipboard) return; // Browsers give none to plain HTTP, where the selection has to do.
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = "Copied";
});

on("change", ({ target }) => target.matches(".filters select") && target.form.requestSubmit());

on("keydown", (event) => {
  const { target, key } = event;
  if (target.matches("input, textarea, select")) {
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.closest("form:not(.decide)")?.requestSubmit();
  } else if ((key === "j" || key === "k") && !(event.ctrlKey || event.metaKey || event.altKey)) {
    const items = all("a.item");
    items[Math.max(0, items.indexOf(target) + (key === "j" ? 1 : -1))]?.focus();
  }
});

// A page that the back button restores whole would show what was true when it was left.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
