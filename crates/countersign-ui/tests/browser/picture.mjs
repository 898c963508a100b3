// Draws the manual's picture: a fix by scripted agents, sent back once by its reviewer, and ready to land.
import fs from "node:fs";
import UPNG from "upng-js";
import { ACCENTS, DROP_MARKS, Scene, launchBrowser, slugify, tests } from "./scene.mjs";

const scene = new Scene({ files: { "slug.test.mjs": tests(ACCENTS) } });
const browser = await launchBrowser();
try {
  const finding = { about: "c2", detail: "`Straße` still becomes `stra-e`." };
  const evidence = ["the test `drops accents` failed before, and passes now.", "`ß` is spelled out, and a new test covers it."];
  const mended = {
    "slug.mjs": slugify('.replaceAll("ß", "ss")', ...DROP_MARKS),
    "slug.test.mjs": tests({ ...ACCENTS, "spells ß": ["Straße", "strasse"] }),
  };
  const script = {
    execute: [{ write: { "slug.mjs": slugify(...DROP_MARKS) }, summary: "Accents are dropped.", cost: 0.19 }],
    review: [{ reply: { verdict: "repair", summary: "One letter is lost.", findings: [finding] }, cost: 0.06 }, { cost: 0.05 }],
    repair: [{ write: mended, summary: "`ß` becomes `ss`.", evidence, cost: 0.12 }],
  };
  const criteria = ["--criterion", "Café becomes `cafe`", "--criterion", "Straße becomes `strasse`"];
  const run = await scene.run("fix", "Keep accented letters readable in slugs", script, "--worktree", ...criteria);

  const page = await browser.newPage({ viewport: { width: 1200, height: 966 }, deviceScaleFactor: 1.5, locale: "en-GB" });
  await page.goto((await scene.serve()).replace("#", `?run=${run}#`));
  await page.getByRole("button", { name: "Land on main" }).waitFor();
  // A palette of 256 colours makes the file a third of the size.
  const shot = UPNG.decode(await page.screenshot());
  fs.writeFileSync(process.argv[2], Buffer.from(UPNG.encode(UPNG.toRGBA8(shot), shot.width, shot.height, 256)));
} finally {
  await browser.close();
  await scene.close();
}
