// After Back, a browser restores what was typed into a form. The forms must show what the page was made with instead.
"use strict";

addEventListener("pageshow", (event) => {
  if (event.persisted) document.querySelectorAll("form[autocomplete=off]").forEach((form) => form.reset());
});
