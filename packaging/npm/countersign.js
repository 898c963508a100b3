#!/usr/bin/env node
// Runs the binary from the package for this platform, which npm installs as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants: fileModes } = require("node:fs");
const { constants } = require("node:os");
const { dirname, join } = require("node:path");
const launcher = require("./package.json");

// What a shell gives for a command that it cannot find. Countersign's own statuses mean other things.
const CANNOT_START = 127;
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

function fail(message) {
  console.error(`countersign: ${message}`);
  process.exit(CANNOT_START);
}

function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `${launcher.name}-${platform}`;
  if (!(name in launcher.optionalDependencies)) {
    fail(
      `there is no binary for ${platform}, only for Linux and macOS on x64 and arm64.\n` +
        "On Windows, use WSL. On another Unix system, build it from its source:\n" +
        "  cargo install --locked --path crates/countersign-cli",
    );
  }
  const remedy =
    `Install ${launcher.name} again with --include=optional, on this machine, or add the package yourself:\n` +
    `  npm install ${name}@${launcher.version}`;
  let manifest;
  try {
    manifest = require.resolve(`${name}/package.json`);
  } catch {
    fail(
      `${name}, which holds the binary, is not installed.\n` +
        `Optional packages were left out, or node_modules comes from another platform.\n${remedy}`,
    );
  }
  const { version } = require(manifest);
  if (version !== launcher.version) {
    fail(`${name} is at version ${version}, but ${launcher.name} is at ${launcher.version}.\n${remedy}`);
  }
  return join(dirname(manifest), "countersign");
}

function runAsChild(binary, args) {
  // Listening comes first, so that no signal can end the launcher and leave the child running.
  for (const signal of PASSED_ON) {
    process.on(signal, () => child.kill(signal));
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
  child.on("exit", (status, signal) => {
    if (signal) {
      // End by the same signal. The status below is for one that Node ignores.
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
    process.exit(status ?? 128 + constants.signals[signal]);
  });
}

// npx hands its own options down as variables. A check's `npx jest` would obey them: it would ask for
// this package in place of jest, and install what is missing without a question.
if (process.env.npm_command === "exec") {
  for (const option of ["package", "call", "yes"]) {
    delete process.env[`npm_config_${option}`];
  }
}

const binary = findBinary();
const args = process.argv.slice(2);
try {
  // Some versions of Node abort when execve fails, with no message that helps.
  accessSync(binary, fileModes.X_OK);
} catch (error) {
  fail(`cannot run the binary: ${error.message}\nInstall ${launcher.name} again.`);
}
if (process.execve) {
  // From Node 22.15 the binary can take this process's place, so that even SIGKILL reaches it.
  process.execve(binary, [binary, ...args], process.env);
} else {
  runAsChild(binary, args);
}
