// Pages that show runs: a card that has just appeared or moved takes no click, and a conversation follows its end.
"use strict";

const SETTLE_MS = 1000;
let cardsShown = "";
let armedAt = 0;

function guardCards() {
  const cards = all("[data-card]").map((card) => card.dataset.card).join();
  if (cards !== cardsShown) {
    cardsShown = cards;
    armedAt = performance.now() + SETTLE_MS;
    setTimeout(guardCards, SETTLE_MS + 20);
  }
  for (const button of all(".decide .button")) button.disabled = performance.now() < armedAt;
}

guardCards();
on("htmx:afterSwap", guardCards);

// What became of a card is said above it, which on a phone is out of sight of its buttons.
let verdictShown = document.getElementById("verdict");
on("htmx:afterSwap", () => {
  if (!verdictShown) (verdictShown = document.getElementById("verdict"))?.focus();
});

const composer = document.getElementById("composer");
if (composer) {
  const toEnd = () => cardsShown || scrollTo(0, document.body.scrollHeight);
  let following = true;
  on("htmx:beforeSwap", () => (following = composer.getBoundingClientRect().top < innerHeight));
  on("htmx:afterSwap", ({ target }) => following && target.matches(".live") && toEnd());
  (document.querySelector("[data-card]") ?? composer).scrollIntoView();
  if (!cardsShown && matchMedia("(pointer: fine)").matches) composer.elements.input.focus();
}
