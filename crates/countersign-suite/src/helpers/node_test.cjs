// A reporter for Node's own runner. It prints nothing.
'use strict';
const fs = require('fs');
const path = require('path');
const { fileURLToPath } = require('url');
const report = require('./report.cjs');

const destination = process.env.COUNTERSIGN_INSIDE_TESTS ? null : report.begin('node');
report.enterTests();

function outcome(passed, { skip, todo, expectFailure }, cause) {
  if (skip !== undefined && skip !== false) return 'skipped';
  if ((todo !== undefined && todo !== false) || (expectFailure && passed)) return 'expected_failure';
  if (passed) return 'passed';
  return cause?.code === 'ERR_ASSERTION' || /Assertion/.test(cause?.name) ? 'failed' : 'error';
}

// Node reports a file as a test when it ran none. A plain script is a test, but a file that
// declares tests and reports none has exited early.
function wholeFile(file, passed, errors) {
  if (!passed) return { broken: [file, errors.match(/^\w*Error\b.*/m)?.[0] ?? 'it exited with a failure'] };
  const declaresTests = fs.readFileSync(file, 'utf8').includes('node:test');
  return { test: [file, '(file)', declaresTests ? 'skipped' : 'passed', ''] };
}

module.exports = async function* (events) {
  const lines = [];
  const titles = [];
  const errors = new Map();
  for await (const { type, data } of events) {
    let file = data?.file ?? '';
    file = file.startsWith('file:') ? fileURLToPath(file) : file && path.resolve(file);
    if (type === 'test:stderr') errors.set(file, `${errors.get(file) ?? ''}${data.message}\n`.slice(-4000));
    if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const passed = type === 'test:pass';
    const error = data.details?.error;
    const cause = error?.cause ?? error;
    const name = [...titles.slice(0, data.nesting), data.name].join(' > ');
    const onlyChildrenFailed = error?.failureType === 'subtestsFailed';
    if (data.nesting === 0 && path.resolve(data.name) === file) {
      if (!onlyChildrenFailed) lines.push(wholeFile(file, passed, errors.get(file) ?? ''));
    } else if (data.details?.type !== 'suite' || (!passed && !onlyChildrenFailed)) {
      lines.push({ test: [file, name, outcome(passed, data, cause), String(cause?.message ?? cause ?? '')] });
    }
  }
  if (destination) report.end(destination, lines);
};
