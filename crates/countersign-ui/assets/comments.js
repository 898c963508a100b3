// Comments on lines of the diff. They stay in this tab until a move sends them.
"use strict";

const lineComments = (() => {
  const runId = () => document.getElementById("run")?.dataset.run;
  const load = () => JSON.parse(sessionStorage.getItem(`comments ${runId()}`) ?? "[]");
  const save = (all) => sessionStorage.setItem(`comments ${runId()}`, JSON.stringify(all));
  const written = () => load().filter((comment) => comment.text.trim());
  const isOnSameLine = (one, other) =>
    ["path", "line", "is_removed", "code"].every((field) => one[field] === other[field]);
  const ROWS = ".lines > div:not(.hunk)";

  /** An attempt's line numbers may no longer hold, so only the whole diff takes comments. */
  const areOpen = () => Boolean(document.querySelector("[data-comments]") && document.querySelector("#diff:not([data-attempt])"));

  function placeOf(row) {
    const [oldNumber, newNumber, code] = [...row.children].map((cell) => cell.textContent);
    const path = row.closest(".file").dataset.path;
    return { path, line: Number(newNumber || oldNumber), is_removed: !newNumber, code: code.slice(1) };
  }

  function rowOf(comment) {
    const file = [...document.querySelectorAll("#diff .file")].find((file) => file.dataset.path === comment.path);
    return [...(file?.querySelectorAll(ROWS) ?? [])].find((row) => isOnSameLine(placeOf(row), comment));
  }

  function element(name, properties, ...children) {
    const made = Object.assign(document.createElement(name), properties);
    made.append(...children);
    return made;
  }

  function remove(comment) {
    save(load().filter((other) => !isOnSameLine(other, comment)));
    const row = rowOf(comment);
    if (row?.nextElementSibling?.matches(".comment")) row.nextElementSibling.remove();
    listInForms();
  }

  /** The text box under `row`, which is made if there is none. */
  function boxUnder(row, text = "") {
    if (row.nextElementSibling?.matches(".comment")) return row.nextElementSibling.querySelector("textarea");
    const place = placeOf(row);
    const label = `Comment on line ${place.line} of ${place.path}`;
    const box = element("textarea", { value: text, rows: 2, ariaLabel: label, placeholder: "What should change here?" });
    const backToDiff = () => row.closest(".diff").focus({ preventScroll: true });
    const discard = () => {
      backToDiff();
      remove(place);
    };
    box.oninput = () => {
      save([...load().filter((other) => !isOnSameLine(other, place)), { ...place, text: box.value }]);
      listInForms();
    };
    box.onkeydown = (event) => {
      if (event.key === "Escape") (box.value.trim() ? backToDiff : discard)();
    };
    row.after(element("section", { className: "comment" }, box, element("button", { type: "button", onclick: discard }, "Remove")));
    return box;
  }

  /** Each form lists what it will send, with the comments whose lines are no longer on the screen. */
  function listInForms() {
    for (const list of document.querySelectorAll("[data-comments]")) {
      const items = written().map((comment) => {
        const place = element("code", {}, `${comment.path}:${comment.line}`);
        const label = `Remove the comment on line ${comment.line} of ${comment.path}`;
        const button = element("button", { type: "button", ariaLabel: label, onclick: () => remove(comment) }, "×");
        return element("p", {}, element("span", {}, place, " ", comment.text), button);
      });
      const hint = areOpen() && document.querySelector(ROWS) ? ["To comment on a line, click its number in the diff."] : [];
      list.replaceChildren(...(items.length ? items : hint));
      if (items.length) list.closest("details")?.setAttribute("open", "");
    }
  }

  function moveCursor(diff, by) {
    const rows = [...diff.querySelectorAll(ROWS)];
    const now = rows.findIndex((row) => row.matches(".cursor"));
    const row = rows[Math.max(0, Math.min(rows.length - 1, now + by))];
    rows[now]?.classList.remove("cursor");
    row.classList.add("cursor");
    row.scrollIntoView({ block: "nearest" });
    document.getElementById("spoken").textContent = `Line ${placeOf(row).line}: ${row.lastChild.textContent}`;
  }

  document.addEventListener("click", (event) => {
    if (areOpen() && event.target.matches(`${ROWS} > i`)) boxUnder(event.target.parentElement).focus();
  });

  document.addEventListener("keydown", (event) => {
    if (!event.target.matches(".diff") || event.ctrlKey || event.metaKey || event.altKey) return;
    const by = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 25, PageUp: -25 }[event.key];
    const row = event.target.querySelector(".cursor");
    if (by) moveCursor(event.target, by);
    else if (event.key === "Enter" && row && areOpen()) boxUnder(row).focus();
    else return;
    event.preventDefault();
  });

  let wereOpen = false;

  /** Puts the comments back after the server has sent new HTML. */
  function show(hasNewDiff, hasNewForms) {
    const are = areOpen();
    document.getElementById("diff")?.classList.toggle("takes-comments", are);
    if (hasNewDiff || are !== wereOpen) {
      for (const box of document.querySelectorAll(".comment")) box.remove();
      for (const diff of document.querySelectorAll(".diff")) {
        const label = "Changed lines. The arrow keys choose one" + (are ? ", and Enter comments on it." : ".");
        Object.assign(diff, { tabIndex: 0, role: "group", ariaLabel: label });
      }
      for (const comment of are ? written() : []) {
        const row = rowOf(comment);
        if (row) boxUnder(row, comment.text);
      }
    }
    if (hasNewDiff || hasNewForms || are !== wereOpen) listInForms();
    wereOpen = are;
  }

  function clear(run) {
    sessionStorage.removeItem(`comments ${run}`);
    show(true, true);
  }

  return { written, show, clear };
})();
