// Writes one runner's results for Countersign, as lines of JSON.
'use strict';
const fs = require('fs');
const path = require('path');

const results = path.join(__dirname, '..', 'results');

// Makes an empty report, which stays unreadable until `end` fills it.
exports.begin = (runner) => {
  const file = path.join(results, `${runner}-${process.pid}-${process.hrtime.bigint()}`);
  fs.writeFileSync(file, '');
  return file;
};

exports.end = (file, lines) => {
  // Going through bytes replaces half a character, which JSON could hold but no reader takes.
  const tidy = (_, value) => (typeof value === 'string' ? Buffer.from(value.slice(0, 2000)).toString() : value);
  const all = [...lines, { end: lines.length }];
  fs.writeFileSync(file, all.map((line) => `${JSON.stringify(line, tidy)}\n`).join(''));
};

// Takes our options out of the environment, so that a runner that a test starts behaves as usual.
exports.enterTests = () => {
  const { env } = process;
  env.COUNTERSIGN_INSIDE_TESTS = '1';
  if (env.NODE_OPTIONS && env.COUNTERSIGN_NODE_OPTIONS) {
    env.NODE_OPTIONS = env.NODE_OPTIONS.replace(env.COUNTERSIGN_NODE_OPTIONS, env.COUNTERSIGN_NODE_PRELOAD);
  }
};

exports.noteOriginalImport = () => {
  const { COUNTERSIGN_ORIGINAL: original, COUNTERSIGN_COPY: copy } = process.env;
  const isBelow = (folder, file) => file.startsWith(folder + path.sep);
  const isOriginal = (file) =>
    isBelow(original, file) && !isBelow(copy, file) && !isBelow(__dirname, file) && !file.includes('node_modules');
  const file = Object.keys(require.cache).find(isOriginal);
  if (file && fs.existsSync(results)) fs.writeFileSync(path.join(results, 'original'), path.relative(original, file));
};
