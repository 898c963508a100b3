// The live page in a real browser, against the real binary. With $SCREENSHOTS set to a folder, it
// leaves a picture of each screen there.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { after, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DROP_MARKS, FIX, Scene, launchBrowser, slugify, tests } from "./scene.mjs";

const browser = await launchBrowser();
after(() => browser.close());

const GOAL = "Keep accented letters readable in slugs";
const CRITERION = ["--criterion", "Café becomes `cafe`"];
const QUICK = { check: "true" };
const ask = (reason) => ({ reply: { outcome: "question", reason } });

/** The tests spend most of their time waiting, so they are collected and run side by side. */
const all = [];

/** A test with a project and a page of its own. It fails on any script error or request to another origin. */
function pageTest(name, options, body) {
  all.push([name, async () => {
    const scene = new Scene(options);
    const context = await browser.newContext({ viewport: { width: 1280, height: 900 } });
    context.setDefaultTimeout(30_000);
    try {
      const address = await scene.serve();
      const [page, faults] = [await context.newPage(), []];
      const { origin, hash } = new URL(address);
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
      context.on("request", (request) => {
        const url = new URL(request.url());
        const hasToken = `${url.pathname}${url.search}${request.headers().referer}`.includes(hash.slice(7));
        if (url.origin !== origin || hasToken) faults.push(`a request for ${url}`);
      });
      const tools = {
        scene,
        page,
        address,
        open: (run) => page.goto(run ? address.replace("#", `?run=${encodeURIComponent(run)}#`) : address),
        see: (text, within = "main") => page.locator(within).getByText(text).first().waitFor(),
        press: (name) => page.getByRole("button", { name, exact: true }).click(),
        picture: (name) =>
          process.env.SCREENSHOTS && page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true }),
      };
      await body(tools).catch(async (error) => {
        await tools.picture(`failed ${name}`);
        throw new Error(`${error.stack}\n${faults.join("\n")}\nThe page reads:\n${await page.innerText("body")}`);
      });
      assert.deepEqual(faults, []);
    } finally {
      await context.close();
      await scene.close();
    }
  }]);
}

pageTest("a fix that another process drives is watched, and landed", {}, async ({ scene, page, open, see, press, picture }) => {
  await open();
  await see("No runs yet");
  await page.evaluate(() => (window.wasNotReloaded = true));
  const script = { execute: [{ write: FIX, doing: "Editing slug.mjs", wait: "go", cost: 0.25 }] };
  const driven = scene.run("fix", GOAL, script, "--worktree", ...CRITERION);
  await see("Editing slug.mjs", "#running");
  await page.getByText(GOAL).click();
  await see("The executor is at work");
  await see("$0.25", "#cost");
  await see('.normalize("NFD")', "#diff");
  await picture("working");

  scene.release("go");
  await driven;
  await see("Ready to land", "#standing");
  await see("3 tests passed", "#checks table");
  await see("2 tests passed", "#checks table");
  await picture("ready to land");
  await page.locator("#outputs a").click();
  await see("drops accents", "pre.whole");
  await page.goBack();
  await press("Land on main");
  await see("Landed", "#standing");
  await picture("landed");
  assert.equal(scene.git("show", "main:slug.mjs"), FIX["slug.mjs"]);
  assert.ok(await page.evaluate(() => window.wasNotReloaded));
});

pageTest("a plan is approved, and a result rejected by keyboard with a comment", QUICK, async ({ scene, page, open, see, press, picture }) => {
  const script = { execute: [{ write: FIX }], repair: [{ write: { "slug.mjs": slugify(".trim()", ...DROP_MARKS) } }] };
  const run = await scene.run("task-breakdown", GOAL, script, ...CRITERION);
  await open(run);
  await see("The criteria hold", ".topic");
  await picture("plan");
  await press("Approve");
  await see("Approve or reject the result");

  const { keyboard } = page;
  const tabTo = async (selector, key = "Tab") => {
    for (let presses = 0; !(await page.evaluate((it) => document.activeElement.matches(it), selector)); presses += 1) {
      assert.ok(presses < 60, `the keyboard does not reach ${selector}`);
      await keyboard.press(key);
    }
  };
  await keyboard.press("/");
  await keyboard.type("accented");
  await see("Runs that match “accented”");
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await see("Approve or reject the result");
  await tabTo('[data-path="slug.mjs"] .diff');
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]) await keyboard.press(key);
  await keyboard.type("Trim the title first");
  await keyboard.press("Escape");
  await picture("comment");
  await page.reload();
  await see("Trim the title first", "[data-comments]");
  await tabTo("[value=reject]");
  await keyboard.press("Enter");

  await see(".trim()", "#diff");
  assert.match(scene.prompt(run, "repair"), /On `slug.mjs`, line 3 \(`.normalize\("NFD"\)`\): Trim the title first/);
  await press("Approve");
  await see("Land on main");
  await page.getByRole("link", { name: "Attempt 2" }).click();
  await see("since the attempt before");
  assert.deepEqual(await page.locator("#diff .lines .good span").allTextContents(), ["+    .trim()"]);
  await picture("attempt");
});

pageTest("a summary's wording is rejected, and nothing is repaired", QUICK, async ({ scene, page, open, see, press }) => {
  const script = { execute: [{ write: FIX }], deliver: [{}, { reply: { summary: "Accented letters lose their accents." } }] };
  await open(await scene.run("task-breakdown", GOAL, script, ...CRITERION));
  await press("Approve");
  await see("Approve or reject the result");
  assert.doesNotMatch(await page.innerText("main"), /as about/);
  await page.getByLabel("Your note").fill("Say which letters.");
  await page.getByLabel("Reject only the summary's wording").check();
  await press("Reject");
  await see("Accented letters lose their accents.", ".topic");
  await press("Approve");
  await see("Complete", "#standing");
  assert.equal(await page.getByRole("link", { name: "Attempt 2" }).count(), 0);
});

pageTest("an exception is ruled on, and then stands beside the outcome", { ...QUICK, config: 'protected = ["*.test.mjs"]' }, async ({ scene, page, open, see, press, picture }) => {
  const exceptions = [{ about: "slug.test.mjs", reason: "The new case belongs with the others." }];
  await open(await scene.run("fix", GOAL, { execute: [{ write: FIX, exceptions }] }, "--worktree"));
  await see("The new case belongs with the others.", "#next");
  await see("started with no terminal", "#next");
  await picture("ruling");
  await page.getByLabel("Your reason").fill("It only adds a case.");
  await press("Grant");
  await see("Ready to land", "#standing");
  await see("It only adds a case.", "#headline");
  await see("with no terminal, form or credential", "#headline");
  await picture("disclosed");
  await page.getByRole("link", { name: "All runs", exact: true }).click();
  await see("Exception granted", "#yours");
});

pageTest("a complete run is sent back with a comment, and its successor lands", QUICK, async ({ scene, page, open, see, press }) => {
  const first = await scene.run("fix", GOAL, { execute: [{ write: FIX }] }, "--worktree");
  await open(first);
  await page.locator('[data-path="slug.mjs"] .good i').nth(1).click();
  await page.keyboard.type("Say why it is NFD");
  await press("Send back");
  await page.waitForURL((url) => url.searchParams.get("run") !== first);
  await see("Say why it is NFD", "#criteria");
  await see("Ready to land", "#standing");
  await open();
  await see("Verified", "#ended");
  assert.equal(await page.locator("#yours a.row").count(), 1);
  await page.locator("#yours a.row").click();
  await press("Land on main");
  await see("Landed", "#standing");
});

pageTest("a question is answered, a block decided, and the work undone and cancelled", QUICK, async ({ scene, page, open, see, press, picture }) => {
  const blocked = { reply: { outcome: "blocked", reason: "The Unicode tables cannot be fetched." } };
  const script = { execute: [ask("Which alphabets matter?"), blocked, { write: FIX }], review: [{ wait: "never" }] };
  const run = await scene.run("fix", GOAL, script);
  await open(run);
  await page.getByLabel("Your answer").fill("Only Latin");
  await picture("question");
  await page.getByLabel("Then have the agents go on").uncheck();
  await press("Answer");
  await see("Nobody is driving this run");
  await picture("undriven");
  await press("Have the agents go on");

  await see("The Unicode tables cannot be fetched.", ".topic");
  assert.match(scene.prompt(run, "execute", 1), /Only Latin/);
  await page.getByRole("radio", { name: /Retry/ }).check();
  await page.getByLabel("Your reason").fill("The mirror is back.");
  await picture("decision");
  await press("Decide");

  await see("The reviewer is at work");
  await page.getByText("Cancel the run").click();
  await press("Yes, cancel it");
  await see("Cancelled", "#standing");
  await page.getByText("Undo", { exact: true }).click();
  await picture("cancelled");
  await press("Undo to the start");
  await see("Took back", "#notice");
  assert.equal(scene.read("slug.test.mjs"), tests());
});

pageTest("a landing that conflicts is repaired, and then lands by itself", QUICK, async ({ scene, open, see, press, picture }) => {
  const merged = slugify(".trim()", ...DROP_MARKS);
  await open(await scene.run("fix", GOAL, { execute: [{ write: FIX }], repair: [{ write: { "slug.mjs": merged }, wait: "repair" }] }, "--worktree"));
  scene.write("slug.mjs", slugify(".trim()"));
  scene.git("commit", "--quiet", "--all", "--message=Trim");
  await press("Land on main");
  await see("lands once their repair is verified", "#notice");
  await see("The executor is at work");
  await picture("conflict");
  scene.release("repair");
  await see("Landed", "#standing");
  assert.equal(scene.git("show", "main:slug.mjs"), merged);
});

pageTest("a landing that conflicts launches nobody if the user says so", QUICK, async ({ scene, page, open, see, press }) => {
  await open(await scene.run("fix", GOAL, { execute: [{ write: FIX }] }, "--worktree"));
  scene.write("slug.mjs", slugify(".trim()"));
  scene.git("commit", "--quiet", "--all", "--message=Trim");
  await page.getByLabel("If the merge fails").uncheck();
  await press("Land on main");
  await see("Nothing has landed", "#notice");
  await see("Nobody is driving this run");
});

pageTest("a run that is ready to land waits for the user, however many have ended since", QUICK, async ({ scene, page, address, see }) => {
  await scene.run("fix", GOAL, { execute: [{ write: FIX }] }, "--worktree");
  for (const goal of ["One", "Two", "Three"]) {
    await scene.command("cancel", (await scene.command("start", "fix", "--goal", goal)).run, "--reason", "No need");
  }
  await page.goto(address.replace("#", "?rows=1#"));
  await see("Three", "#ended");
  await see(GOAL, "#yours");
  assert.equal(await page.locator("a.row").count(), 2);
});

pageTest("a handoff is sent back with a note, and then accepted", QUICK, async ({ scene, page, open, see, press }) => {
  scene.script(GOAL, { execute: [{ write: FIX }], repair: [{ write: { "slug.mjs": slugify(".trim()", ...DROP_MARKS) } }] });
  const { run } = await scene.command("start", "handoff", "--goal", GOAL, "--mode", "interactive", ...CRITERION);
  // A driver with no limit would have the reviewer accept it.
  const workAndReview = () => scene.command("resume", run, "--role", "executor,reviewer");
  await workAndReview();
  await open(run);
  await page.getByLabel("Your note").fill("Trim the title first");
  await page.getByLabel("Then have the agents go on").uncheck();
  await press("Reject");
  await see("Your reject is on the record", "#notice");
  await workAndReview();
  await see(".trim()", "#diff");
  assert.match(scene.prompt(run, "repair"), /Trim the title first/);
  await press("Accept");
  await see("Land on main");
  assert.equal((await scene.command("status", run)).status, "ACCEPTED_FOR_HANDOFF");
});

const PLAN = "# Improve slugs\n\n- [ ] [P] Drop accents\n- [ ] [P] Write the guide\n- [ ] [P] List the reserved words\n";

pageTest("a parallel plan shows as its items, and goes on after one is answered", { ...QUICK, files: { "plan.md": PLAN } }, async ({ scene, page, open, see, press, picture }) => {
  scene.script("Drop accents", { execute: [{ write: FIX, doing: "Editing slug.mjs", wait: "first" }] });
  scene.script("Write the guide", { execute: [{ ...ask("For whom?"), wait: "second" }, { write: { "guide.md": "Slugs\n" } }] });
  scene.script("List the reserved words", { execute: [{ write: { "reserved.txt": "new\n" } }] });
  const driven = scene.command("run", "--plan", "plan.md", "--jobs", "2", "--mode", "interactive");
  await open();
  await see("Editing slug.mjs", "#running .items");
  await page.getByText("0 of 3 items complete").click();
  await see("Not started", "#items");
  await see("Its items are at work");
  await picture("items");
  for (const name of ["first", "second"]) scene.release(name);
  const { run } = await driven;
  await see("An item waits for you");
  await open();
  await see("2 of 3 items complete");
  await picture("list");
  await page.locator("#yours a.row").click();
  await page.getByLabel("Your answer").fill("For newcomers");
  await press("Answer");
  await see("Landed", "#standing");
  await open(run);
  await see("Land on main");
  await see(`$${(await scene.command("status", run)).spent.cost.toFixed(2)}`, "#cost");
  assert.deepEqual((await page.locator("#items .goal").allTextContents()).map((goal) => goal.slice(0, 2)), ["s1", "s2", "s3"]);
  await picture("plan ended");
  await press("Land on main");
  await see("Landed", "#standing");
  assert.equal(scene.git("show", "main:guide.md"), "Slugs\n");
});

pageTest("a run at its cap is given a fresh allowance", { ...QUICK, config: "[spend]\nmax_calls = 1" }, async ({ scene, open, see, press }) => {
  await open(await scene.run("fix", GOAL, { execute: [{ write: FIX }] }));
  await press("Give a fresh allowance");
  await see("Land on main");
});

pageTest("a move on something that has changed is refused, and loses no text", QUICK, async ({ scene, page, open, see, press }) => {
  const run = await scene.run("fix", GOAL, { execute: ["Keep the file?", "Drop the table?", "Push it?"].map(ask) });
  const answerElsewhere = async () => {
    const { ticket } = (await scene.command("next", run)).directive;
    await scene.command("decide", "answer", run, "--ticket", ticket, "--reason", "No");
    return scene.command("resume", run);
  };
  await open(run);
  await page.getByLabel("Your answer").fill("Yes, of course");
  await answerElsewhere();
  await see("Drop the table?", "#next");
  assert.equal(await page.getByLabel("Your answer").inputValue(), "Yes, of course");

  // The run moves on while the answer is on its way.
  let moved;
  await page.route((url) => !url.search, async (route) => {
    moved = await answerElsewhere();
    await route.continue();
  });
  await press("Answer");
  await see("The run has changed since this was shown", "#notice");
  await see("Push it?", "#next");
  assert.equal((await scene.command("next", run)).revision, moved.revision);
});

pageTest("a decision that changes under the user's hand says so", QUICK, async ({ scene, open, see }) => {
  await open(await scene.run("fix", GOAL, { execute: [{ write: FIX, ...ask("Is this right?") }] }));
  await see("Is this right?", "#next");
  scene.write("slug.mjs", "// Something else\n");
  await see("This changed just now", "#notice");
  await see("// Something else", "#diff");
});

pageTest("hostile text stays text, on a phone too, in light and dark", QUICK, async ({ scene, page, open, see, picture }) => {
  const hostile = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>" autofocus onfocus="window.ran=1 ${"W".repeat(150)}`;
  const files = { '"><img src=x onerror=window.ran=1>.txt': `${hostile}\n` };
  const script = { execute: [{ write: files, summary: hostile, evidence: [hostile] }], review: [{ reply: { verdict: "blocked", summary: hostile } }] };
  const run = await scene.run("fix", hostile, script, "--criterion", hostile);
  await page.setViewportSize({ width: 360, height: 740 });
  const backgrounds = new Set();
  for (const [colorScheme, shown] of [["light", undefined], ["dark", run]]) {
    await page.emulateMedia({ colorScheme });
    await open(shown);
    await see("<script>window.ran=1</script>", shown ? "#diff" : "#yours");
    if (shown) {
      await page.locator("#diff .good i").nth(1).click();
      await page.keyboard.type("<img src=x>");
      await see("<img src=x>", "[data-comments]");
    }
    await picture(`phone ${colorScheme}`);
    assert.equal(await page.locator("main img, main script, [autofocus]").count(), 0);
    assert.equal(await page.evaluate(() => window.ran), undefined);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page scrolls sideways");
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  assert.equal(backgrounds.size, 2);
});

pageTest("the page needs its token, and says when the server is gone", QUICK, async ({ scene, page, address, open, see }) => {
  await page.goto(new URL(address).origin);
  await see("You are not signed in");
  await open();
  await see("No runs yet");
  assert.ok(!page.url().includes("token"));
  scene.server.kill("SIGINT");
  assert.deepEqual(await once(scene.server, "exit"), [0, null]);
  await see("The server does not answer", "body");
});

describe("the live page", { concurrency: 3 }, () => {
  for (const [name, body] of all) test(name, body);
});

test("the browser is started with an address that lets only one browser in", { skip: process.platform !== "linux" }, async () => {
  const scene = new Scene(QUICK);
  try {
    // This stands in for the desktop's opener, and is the only program that the server can find.
    const opened = path.join(scene.root, "opened");
    fs.writeFileSync(path.join(scene.root, "xdg-open"), `#!/bin/sh\necho "$1" > '${opened}'\n`, { mode: 0o755 });
    scene.env.PATH = scene.root;
    const printed = await scene.serve([]);
    for (let tries = 0; !fs.statSync(opened, { throwIfNoEntry: false })?.size && tries < 600; tries += 1) await sleep(50);
    const address = fs.readFileSync(opened, "utf8").trim();
    assert.notEqual(address, printed);
    for (const text of ["No runs yet", "You are not signed in"]) {
      const page = await browser.newPage();
      await page.goto(address);
      await page.getByText(text).waitFor();
      await page.close();
    }
  } finally {
    await scene.close();
  }
});
