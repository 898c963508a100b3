// Brings the page in line with new HTML, and leaves alone what the user has done to it: the focus, the
// selection, typed text, and what is folded or unfolded.
"use strict";

/** Makes the children of `old` like those of `fresh`. An element with an id is matched by that alone. */
function morphChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const wantedIds = new Set(wanted.map((node) => node.id));
  const oldById = new Map();
  for (const child of [...old.children]) {
    if (!child.id) continue;
    if (wantedIds.has(child.id)) oldById.set(child.id, child);
    else child.remove();
  }

  let next = old.firstChild;
  for (const node of wanted) {
    const match = node.id ? oldById.get(node.id) : nextAlike(next, node);
    if (!match) {
      old.insertBefore(node, next);
      continue;
    }
    // Moving an element would take the focus out of it, so what stands before it is removed instead.
    while (next !== match && !next.id) {
      const stale = next;
      next = next.nextSibling;
      stale.remove();
    }
    if (next === match) next = next.nextSibling;
    else old.insertBefore(match, next);
    morph(match, node);
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

/** The old node that can become `node`, which has no id. Only blank text is passed over to find it. */
function nextAlike(next, node) {
  while (next instanceof Text && node instanceof Element && !next.data.trim()) next = next.nextSibling;
  return next && !next.id && next.nodeName === node.nodeName ? next : null;
}

function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("aria-busy")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "inert" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.hasAttribute("data-keep")) morphChildren(old, fresh);
}
