// Adds and removes the rows of the assertions form, and warns before its edits are lost.
"use strict";

{
  const expectations = document.getElementById("expectations");
  let added = 0;
  let edited = false;

  document.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-add], [data-remove]")) return;
    edited ||= target.form === expectations;
    if (target.matches("[data-remove]")) {
      const row = target.closest("[data-row]");
      row.parentElement.lastElementChild.focus();
      row.remove();
      return;
    }
    const blank = target.previousElementSibling;
    blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll(blank.dataset.mark, `new${added++}`));
    const first = blank.previousElementSibling.querySelector("input");
    first.focus();
    if (first.name.startsWith("expect_calls.")) first.form.elements.exact_calls.checked = true;
  });

  // A sample is drawn by the filters as they are on the screen, even if they have not been applied yet.
  document.getElementById("sample")?.addEventListener("htmx:configRequest", ({ detail }) => {
    for (const [name, value] of new FormData(document.getElementById("window"))) detail.parameters[name] = value;
  });

  expectations?.addEventListener("input", () => (edited = true));
  expectations?.addEventListener("htmx:beforeOnLoad", ({ detail }) => (edited &&= detail.xhr.status >= 400));
  addEventListener("beforeunload", (event) => edited && event.preventDefault());
}
