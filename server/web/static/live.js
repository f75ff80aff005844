// Keeps a page up to date. It changes only what differs, so that scroll, focus, selection and open folds stay.
"use strict";

const PAUSE = 1500; // Milliseconds.
const main = document.querySelector("main");

function alike(shown, fresh) {
  return shown.nodeName === fresh.nodeName && (shown.id || "") === (fresh.id || "");
}

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.hasAttribute("data-still")) return; // A form that the reader may be filling in.
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

function patchChildren(shown, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const named = new Map();
  for (const child of [...shown.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  let next = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    const kept = named.get(child.id) ?? next;
    if (!kept || !alike(kept, child)) {
      shown.insertBefore(child, next);
      continue;
    }
    while (kept !== next && next && !next.id) next = drop(next);
    if (kept === next) next = next.nextSibling;
    else shown.insertBefore(kept, next);
    named.delete(child.id);
    patch(kept, child);
  }
  while (next) next = drop(next);
}

function drop(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

// A reader at the end of the page follows it, unless they have selected something, which must not scroll away.
function isFollowing() {
  const atEnd = document.documentElement.scrollHeight - scrollY - innerHeight < 60;
  return "follows" in main.dataset && atEnd && getSelection().isCollapsed;
}

let shownAt = Date.now();

// The page is not sent again while nothing happens, so the time that an agent has been silent is counted on here.
function countOn() {
  const two = (figure) => String(figure).padStart(2, "0");
  for (const cell of main.querySelectorAll("[data-elapsed]")) {
    const total = Math.max(Number(cell.dataset.elapsed) + Date.now() - shownAt, 0) / 1000;
    const [d, h, m, s] = [total / 86400, (total / 3600) % 24, (total / 60) % 60, total % 60].map(Math.floor);
    cell.textContent = d ? `${d}d${two(h)}h` : h ? `${h}h${two(m)}m` : m ? `${m}m${two(s)}s` : `${s}s`;
  }
}

function show(fresh) {
  const following = isFollowing();
  const focused = document.activeElement;
  document.title = fresh.title;
  patch(main, fresh.querySelector("main"));
  shownAt = Date.now();
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (following) scrollTo(0, document.documentElement.scrollHeight);
  document.dispatchEvent(new Event("updated"));
}

function source() {
  return (main.dataset.source ?? location.pathname + location.search) + (isFollowing() ? "&follow=1" : "");
}

async function refresh(version = main.dataset.version) {
  const asked = location.search;
  const response = await fetch(source(), { headers: { "Kintail-Shown": version }, signal: AbortSignal.timeout(30000) });
  if (response.status === 401 || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = await response.text();
  if (page && asked === location.search) show(new DOMParser().parseFromString(page, "text/html"));
}

// A link that only folds or unfolds changes the page where it stands.
main.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.pathname + link.search);
  refresh("").catch(() => location.reload());
});

async function poll() {
  const began = performance.now();
  if (!document.hidden) {
    document.getElementById("lost").hidden = await refresh().then(() => true, () => false);
  }
  // A page that is slow to make is asked for less often.
  setTimeout(poll, Math.max(PAUSE, 3 * (performance.now() - began)));
}

setTimeout(poll, PAUSE);
setInterval(countOn, 1000);
