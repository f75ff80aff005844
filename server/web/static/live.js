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

function show(fresh) {
  const page = document.documentElement;
  const following = "follows" in main.dataset && page.scrollHeight - scrollY - innerHeight < 60;
  const focused = document.activeElement;
  document.title = fresh.title;
  patch(main, fresh.querySelector("main"));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (!following) return;
  const later = main.querySelector(".pager a[rel=next]");
  if (later) location.replace(`${later.href}#end`);
  else scrollTo(0, page.scrollHeight);
}

async function refresh() {
  const response = await fetch(main.dataset.source ?? location.href, {
    headers: { "Kintail-Shown": main.dataset.version },
    signal: AbortSignal.timeout(30000),
  });
  if (response.status === 401 || response.status === 404) location.reload();
  else if (response.status === 200) show(new DOMParser().parseFromString(await response.text(), "text/html"));
  else if (!response.ok) throw new Error(response.statusText);
}

async function poll() {
  const began = performance.now();
  if (!document.hidden) {
    document.getElementById("lost").hidden = await refresh().then(() => true, () => false);
  }
  // A page that is slow to make is asked for less often.
  setTimeout(poll, Math.max(PAUSE, 3 * (performance.now() - began)));
}

setTimeout(poll, PAUSE);
