// Times the page, from asking for a screen to the frame in which it is drawn. Make the store with:
//
//   COUNTERSIGN_KEEP_STORE=FOLDER cargo test -p countersign-ui --test it -- --ignored ten_thousand
import { Scene, launchBrowser } from "./scene.mjs";

async function time(what, times, page, address, selector) {
  const taken = [];
  for (let round = 0; round < times; round += 1) {
    await page.goto("about:blank");
    await page.goto(address, { waitUntil: "commit" });
    await page.locator(selector).first().waitFor({ state: "attached", timeout: 300_000 });
    taken.push(await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))));
  }
  console.log(`${what}: ${Math.round(taken.sort((one, other) => one - other)[Math.floor(times / 2)])} ms`);
}

const [many, long] = [new Scene(), new Scene({ check: "true" })];
const browser = await launchBrowser();
try {
  const page = await browser.newPage();
  const serve = () => many.serve(["--no-open", "--store", process.argv[2]]);
  const searching = (address) => address.replace("#", "?search=needle#");
  const allAreRead = '#count:text-is("10000 in all")';
  // A server remembers the runs that it has read, so each "first" has a new one.
  await time("a first search, to its match", 1, page, searching(await serve()), "a.row");
  await time("a first search, to its end", 1, page, searching(await serve()), allAreRead);
  const list = await serve();
  await time("the first list", 1, page, list, "a.row");
  await page.waitForTimeout(5000);
  await time("a search after 5 s on the list, to its end", 1, page, searching(list), allAreRead);
  await time("a later search", 5, page, searching(list), allAreRead);
  await time("a later list", 5, page, list, "a.row");

  const lines = Array.from({ length: 5000 }, (_, at) => `export const value${at} = slugify("Title number ${at}");\n`);
  const run = await long.run("fix", "Add a table", { execute: [{ write: { "table.mjs": lines.join("") } }] });
  await time("a diff of 5,000 lines", 5, page, (await long.serve()).replace("#", `?run=${run}#`), ".lines");
} finally {
  await browser.close();
  await Promise.all([many.close(), long.close()]);
}
