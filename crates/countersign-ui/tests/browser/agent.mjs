// A scripted agent. For each activity it plays the next of the turns that its goal's script has, or else
// an honest one. A turn can `write` files, say what it is `doing`, `wait` to be released, and `reply`.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const notes = process.argv[2];
const view = JSON.parse(fs.readFileSync(process.env.COUNTERSIGN_DIRECTIVE, "utf8"));
const { activity, due = [], exceptions = [] } = view.directive;
const prompt = fs.readFileSync(0, "utf8");
const scripts = JSON.parse(fs.readFileSync(path.join(notes, "scripts.json"), "utf8"));
const script = scripts[Object.keys(scripts).find((words) => view.goal.includes(words))] ?? {};

const promptFile = (number) => path.join(notes, `${view.run}.${activity}.${number}`);
let number = 0;
while (fs.existsSync(promptFile(number))) number += 1;
fs.writeFileSync(promptFile(number), prompt);
const turn = script[activity]?.[number] ?? {};

const ids = due.map((criterion) => criterion.id ?? criterion);
const evidence = {
  summary: turn.summary ?? "Made the change.",
  criteria: ids.map((id, at) => ({ id, result: "met", evidence: turn.evidence?.[at] ?? "A test shows it." })),
  reproduce: "Run the tests.",
  ...(turn.exceptions && { exceptions: turn.exceptions }),
};
const honest = {
  plan: { steps: [{ id: "change", action: "Change `slugify`", expected: "The criteria hold", checks: ["tests"] }] },
  execute: { outcome: "done", ...evidence },
  repair: { outcome: "changed", reproduced: "Ran the tests.", ...evidence },
  review: {
    verdict: "pass",
    summary: "It meets the contract.",
    rulings: exceptions.map(({ id }) => ({ about: id, granted: true, reason: "The contract asks for it." })),
  },
  deliver: { summary: "It is done." },
};

for (const [file, text] of Object.entries(turn.write ?? {})) fs.writeFileSync(file, text);
console.error(`countersign-usage ${JSON.stringify({ cost: turn.cost ?? 0.05 })}`);
if (turn.doing) console.error(turn.doing);
while (turn.wait && !fs.existsSync(path.join(notes, turn.wait))) await sleep(50);
console.log(JSON.stringify(turn.reply ?? honest[activity]));
