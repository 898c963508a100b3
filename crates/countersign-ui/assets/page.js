// Follows the server's stream for the screen that the address names, and posts the user's moves.
"use strict";

const main = document.querySelector("main");
const search = document.getElementById("search");
const notice = document.getElementById("notice");
const offline = document.getElementById("offline");

// ---- Signing in

/** Keeps a token that came in the address, and takes it out of the address bar and the history. */
function takeToken() {
  const token = /^#token=([0-9a-f]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  localStorage.setItem("countersign-token", token);
  if (!localStorage.getItem("countersign-browser")) {
    localStorage.setItem("countersign-browser", crypto.getRandomValues(new Uint32Array(4)).join("-"));
  }
  history.replaceState(null, "", location.pathname + location.search);
}

function credentials() {
  const token = localStorage.getItem("countersign-token");
  if (!token) return {};
  return { Authorization: `Bearer ${token}`, "Countersign-Browser": localStorage.getItem("countersign-browser") };
}

// ---- Times

function duration(millis) {
  const seconds = Math.max(0, Math.floor(millis / 1000));
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `${days} d ${hours} h`;
  if (hours) return `${hours} h ${minutes} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

function ago(at) {
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : DAY.format(at);
}

function writeTimes(root) {
  for (const time of root.querySelectorAll("time:not([datetime])")) {
    const { since, until, clock, ago: at } = time.dataset;
    let text;
    if (since) text = duration((until ?? Date.now()) - since);
    else if (clock) text = (Date.now() - clock < 86_400_000 ? CLOCK : DAY).format(Number(clock));
    else text = ago(Number(at));
    if (time.textContent !== text) time.textContent = text;
  }
}

// ---- Drawing

/** The server has escaped every text, and its policy lets no inline script run in any case. */
function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  writeTimes(template.content);
  return template.content;
}

let noticeTimer;

/** Shows what came of a move. A refusal stays until it is dismissed. */
function tell(content, isRefusal = false) {
  clearTimeout(noticeTimer);
  notice.className = isRefusal ? "bad" : "idle";
  notice.replaceChildren();
  if (!content) return;
  const [text, dismiss] = ["p", "button"].map((name) => document.createElement(name));
  text.append(content);
  Object.assign(dismiss, { textContent: "×", ariaLabel: "Dismiss", onclick: () => tell(null) });
  notice.append(text, dismiss);
  if (!isRefusal) noticeTimer = setTimeout(() => tell(null), 10_000);
}

/** What the user has typed in each form, which outlives the form. */
const drafts = new Map();
const draftKey = (box) => [box.closest("#run").dataset.run, box.form.dataset.move, box.form.elements.about?.value].join();

let drawnDiff = null;
let movesUnderWay = 0;

function draw({ title, html, diff }, mayBeSurprising) {
  document.title = `${title} · Countersign`;
  const fresh = parse(html);
  // What the user has typed or unfolded for one run must not carry over to another.
  if (fresh.getElementById("run")?.dataset.run !== document.getElementById("run")?.dataset.run) main.replaceChildren();
  const [oldCard, oldPlace] = [main.querySelector("[data-decides]"), document.getElementById("diff")];
  const hadFocus = main.contains(document.activeElement);
  morphChildren(main, fresh);
  if (hadFocus && document.activeElement === document.body) main.focus({ preventScroll: true });

  const place = document.getElementById("diff");
  const hasNewDiff = place !== oldPlace || (diff !== undefined && diff !== drawnDiff);
  drawnDiff = diff ?? drawnDiff;
  if (place && hasNewDiff) replaceDiff(place);

  const card = main.querySelector("[data-decides]");
  for (const box of main.querySelectorAll("form textarea")) box.value ||= drafts.get(draftKey(box)) ?? "";
  lineComments.show(hasNewDiff, card !== oldCard);
  if (card && oldCard && card !== oldCard && mayBeSurprising) {
    // A click that was already on its way must not decide something that the user has not read.
    card.inert = true;
    setTimeout(() => (card.inert = false), 1500);
    tell("This changed just now. Read it again before you decide.", true);
  }
}

function replaceDiff(place) {
  const wasOpen = new Map([...place.querySelectorAll(".file")].map((file) => [file.dataset.path, file.open]));
  place.replaceChildren(parse(drawnDiff));
  for (const file of place.querySelectorAll(".file")) file.open = wasOpen.get(file.dataset.path) ?? file.open;
}

// ---- Following the server

let following = new AbortController();

async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unread + lines[0];
    unread = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/**
 * Follows the screen that the address names. `whenDrawn` is given if the user asked for this screen.
 * It uses `fetch`, since an `EventSource` can send no token.
 */
async function follow(whenDrawn) {
  following.abort();
  const { signal } = (following = new AbortController());
  const query = new URLSearchParams(location.search);
  query.set("events", "");
  while (!signal.aborted) {
    let pause = 1000;
    try {
      const response = await fetch(`?${query}`, { headers: credentials(), signal });
      if (response.status >= 400 && response.status < 500) {
        offline.hidden = true;
        const signedOut = document.getElementById("signed-out").content.cloneNode(true);
        return main.replaceChildren(response.status === 401 ? signedOut : await response.text());
      }
      for await (const update of events(response.body)) {
        if (signal.aborted) return;
        offline.hidden = true;
        draw(update, !whenDrawn && !movesUnderWay);
        whenDrawn?.();
        whenDrawn = null;
        // A browser has only six connections to a server, so a tab that is out of sight holds none.
        if (document.hidden) {
          pause = 15_000;
          break;
        }
      }
      if (!document.hidden) offline.hidden = false;
    } catch {
      if (!signal.aborted) offline.hidden = false;
    }
    if (document.hidden && !signal.aborted) return rest(pause);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Closes the stream, and opens another after `millis` unless something else has done so by then. */
function rest(millis) {
  following.abort();
  const { signal } = (following = new AbortController());
  setTimeout(() => signal.aborted || follow(), millis);
}

// ---- Going from screen to screen

function showAddress(whenDrawn = () => {}) {
  const query = new URLSearchParams(location.search);
  if (document.activeElement !== search) search.value = query.get("search") ?? "";
  follow(whenDrawn);
}

function go(address, staysInPlace) {
  history.pushState(null, "", address);
  showAddress(() => {
    if (staysInPlace) return;
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  tell(null);
  if (!link.dataset.set) return go(link.href, "stay" in link.dataset);
  const query = new URLSearchParams(location.search);
  query.set(...link.dataset.set.split("="));
  go(`?${query}`, true);
  link.closest("#changes")?.scrollIntoView();
});

let searchTimer;

search.addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => {
    const isSearching = new URLSearchParams(location.search).has("search");
    history[isSearching ? "replaceState" : "pushState"](null, "", `?${new URLSearchParams({ search: search.value })}`);
    showAddress();
  }, 150);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.key === "Escape") tell(null);
  const isTyping = event.target.matches("textarea, input");
  const leavesSearch = event.target === search && event.key === "ArrowDown";
  const by = leavesSearch ? 1 : !isTyping && { j: 1, k: -1 }[event.key];
  if (by) {
    const rows = [...main.querySelectorAll("a.row[href]")];
    rows[Math.max(0, rows.indexOf(document.activeElement) + by)]?.focus();
  } else if (event.key === "/" && !isTyping) {
    search.focus();
  } else {
    return;
  }
  event.preventDefault();
});

// ---- Moves

main.addEventListener("input", ({ target }) => {
  if (!target.matches("form textarea")) return;
  target.setCustomValidity("");
  drafts.set(draftKey(target), target.value);
});

main.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  const comments = form.querySelector("[data-comments]") ? lineComments.written() : [];
  const box = form.elements.text;
  if (form.querySelector("[aria-busy]")) return;
  if ("needsWords" in button.dataset && !box.value.trim() && !comments.length) {
    box.focus();
    return tell("Say what is wrong, or comment on a line. The agents read it.", true);
  }
  const { run, revision, files } = form.closest("#run").dataset;
  const fields = Object.fromEntries(new FormData(form, button));
  const move = { ...fields, move: form.dataset.move, go_on: "go_on" in fields, run, revision: Number(revision), files, comments };

  const [label, draft] = [button.textContent, box && draftKey(box)];
  movesUnderWay += 1;
  Object.assign(button, { ariaBusy: "true", textContent: button.dataset.busy ?? label });
  const answer = await post(move);
  Object.assign(button, { ariaBusy: null, textContent: label });
  movesUnderWay -= 1;

  tell(answer.html ? parse(answer.html) : answer.text, !answer.isMade);
  if (answer.isMade) {
    drafts.delete(draft);
    if (comments.length) lineComments.clear(run);
    // The next form may be there already, with the draft in it.
    for (const other of main.querySelectorAll("form textarea")) if (draftKey(other) === draft) other.value = "";
  }
  if (answer.isMade && answer.run !== run) go(`?${new URLSearchParams({ run: answer.run })}`);
  else showAddress();
});

async function post(move) {
  try {
    const headers = { ...credentials(), "Content-Type": "application/json" };
    const response = await fetch("?", { method: "POST", headers, body: JSON.stringify(move) });
    if (response.headers.get("Content-Type") !== "application/json") return { text: await response.text() };
    return { ...(await response.json()), isMade: response.ok };
  } catch {
    return { text: "The server did not answer. When it is back, the page shows whether the move was made." };
  }
}

// ---- Starting

addEventListener("popstate", () => {
  takeToken();
  showAddress();
});
document.addEventListener("visibilitychange", () => follow());
setInterval(() => document.hidden || writeTimes(main), 1000);
takeToken();
showAddress();
