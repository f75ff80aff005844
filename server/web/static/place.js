// Takes the reader to their place in a session: the one they left, or else the match that they came for.
"use strict";

(() => {
  const main = document.querySelector("main");
  const left = history.state;

  // The address is pinned to the rows on show, which for a running session would otherwise be the newest.
  function save() {
    const rows = [...main.querySelectorAll(".conversation > [id]")];
    const first = scrollY ? rows.find((row) => row.getBoundingClientRect().bottom > 0) : null;
    const folds = [...main.querySelectorAll("details[id]")].map((fold) => [fold.id, fold.open]);
    const place = { row: first?.id, top: first?.getBoundingClientRect().top, folds };
    history.replaceState(place, "", main.dataset.source + location.hash);
  }

  function arrive() {
    if (left) {
      for (const [id, open] of left.folds) document.getElementById(id)?.toggleAttribute("open", open);
      const row = document.getElementById(left.row);
      if (row) scrollBy(0, row.getBoundingClientRect().top - left.top);
    } else {
      const match = main.querySelector(":target mark") ?? main.querySelector(".step:has(:target) mark");
      match?.scrollIntoView({ block: "center" });
    }
    save();
    for (const event of ["click", "submit", "scrollend", "updated"]) document.addEventListener(event, save);
    main.addEventListener("toggle", saveSoon, true);
  }

  // Many folds may open at once, and browsers limit how often the history may be written.
  let timer;
  function saveSoon() {
    clearTimeout(timer);
    timer = setTimeout(save, 100);
  }

  // The browser does its own scrolling until the page has loaded.
  addEventListener("load", () => requestAnimationFrame(arrive));
})();
