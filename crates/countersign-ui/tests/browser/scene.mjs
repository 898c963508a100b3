// A small project with real tests and scripted agents, the page's server, and a browser.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const AGENT = fileURLToPath(new URL("agent.mjs", import.meta.url));

/** The project's code, with these `steps` before the last two. */
export const slugify = (...steps) => `export function slugify(title) {
  return title
${steps.map((step) => `    ${step}\n`).join("")}    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-");
}
`;

/** The project's tests, with these `cases` added. */
export const tests = (cases = {}) => `import assert from "node:assert";
import test from "node:test";
import { slugify } from "./slug.mjs";

${Object.entries({ "joins words": ["Hello World", "hello-world"], "keeps digits": ["Top 10", "top-10"], ...cases })
  .map(([name, [title, slug]]) => `test("${name}", () => assert.equal(slugify("${title}"), "${slug}"));\n`)
  .join("")}`;

export const DROP_MARKS = ['.normalize("NFD")', '.replace(/\\p{Mark}/gu, "")'];
export const ACCENTS = { "drops accents": ["Café", "cafe"] };
export const FIX = { "slug.mjs": slugify(...DROP_MARKS), "slug.test.mjs": tests(ACCENTS) };

export function launchBrowser() {
  const args = ["gpu", "quic", "background-networking", "component-update", "sync"].map((it) => `--disable-${it}`);
  return chromium.launch({ executablePath: process.env.CHROMIUM, args });
}

export class Scene {
  #children = [];
  #scripts = {};

  /** With `check`, that command stands in for the project's tests, which take longer. */
  constructor({ check = "node --test", config = "", files = {} } = {}) {
    this.root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "countersign-page-")));
    this.folder = path.join(this.root, "slugs");
    this.env = { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null", XDG_DATA_HOME: this.root, XDG_CACHE_HOME: this.root };
    fs.mkdirSync(this.folder);
    const agent = `run = ${JSON.stringify([process.execPath, AGENT, this.root])}`;
    const toml = `${config}\n[checks.tests]\nrun = "${check}"\n[agents.executor]\n${agent}\n[agents.reviewer]\n${agent}\n`;
    const all = { "countersign.toml": toml, "slug.mjs": slugify(), "slug.test.mjs": tests(), ...files };
    for (const [file, text] of Object.entries(all)) this.write(file, text);
    this.git("init", "--quiet", "--initial-branch=main");
    this.git("config", "user.name", "Test");
    this.git("config", "user.email", "test@example.invalid");
    this.git("add", ".");
    this.git("commit", "--quiet", "--message=Start");
  }

  write = (file, text) => fs.writeFileSync(path.join(this.folder, file), text);
  read = (file) => fs.readFileSync(path.join(this.folder, file), "utf8");
  git = (...args) => execFileSync("git", args, { cwd: this.folder, env: this.env, encoding: "utf8" });
  release = (name) => fs.writeFileSync(path.join(this.root, name), "");
  prompt = (run, activity, number = 0) => fs.readFileSync(path.join(this.root, `${run}.${activity}.${number}`), "utf8");

  /** Runs a command in another process, and gives its JSON. A run that waits or ends short is no failure. */
  command(...args) {
    return new Promise((resolve, reject) => {
      const options = { cwd: this.folder, env: this.env };
      const child = execFile(process.env.COUNTERSIGN, ["--json", ...args], options, (error, output, errors) => {
        if (error && ![3, 4, 130].includes(error.code)) reject(new Error(`${args.join(" ")}: ${output}${errors}`));
        else resolve(JSON.parse(output));
      });
      this.#children.push(child);
    });
  }

  /** Gives the agents their turns for the run whose goal holds `words`. */
  script(words, turns) {
    this.#scripts[words] = turns;
    fs.writeFileSync(path.join(this.root, "scripts.json"), JSON.stringify(this.#scripts));
  }

  /** Drives a new run with these `turns` until it ends or waits, and gives its id. */
  async run(flow, goal, turns, ...args) {
    this.script(goal, turns);
    const mode = args.includes("--mode") ? [] : ["--mode", "interactive"];
    return (await this.command("run", flow, "--goal", goal, ...mode, ...args)).run;
  }

  /** Starts the page's server, and gives the address that it prints. */
  async serve(args = ["--no-open"]) {
    const options = { cwd: this.folder, env: this.env, stdio: ["ignore", "pipe", "ignore"] };
    this.server = spawn(process.env.COUNTERSIGN, ["--json", "ui", ...args], options);
    this.#children.push(this.server);
    for await (const line of createInterface(this.server.stdout)) {
      const address = /http:[^"]+/.exec(line);
      if (address) return address[0];
    }
    throw new Error("the server printed no address");
  }

  async close() {
    const running = this.#children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(running.map((child) => child.kill() && once(child, "exit")));
    fs.rmSync(this.root, { recursive: true, force: true });
  }
}
