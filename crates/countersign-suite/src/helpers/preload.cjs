// Runs before every Node program of a check, and has Jest, Vitest and Mocha report their results.
'use strict';
const path = require('path');
const report = require('./report.cjs');

const { argv, env } = process;
const program = argv[1] || '';
const has = (...flags) => argv.slice(2).some((word) => flags.includes(word.split('=')[0]));

function addArguments(runner, ...words) {
  // The runner finds this in its own process, and only its tests inherit it.
  env.COUNTERSIGN_REPORT = report.begin(runner);
  report.enterTests();
  const end = argv.indexOf('--');
  argv.splice(end < 0 ? argv.length : end, 0, ...words);
}

if (env.COUNTERSIGN_ORIGINAL) process.on('exit', report.noteOriginalImport);

if (env.COUNTERSIGN_INSIDE_TESTS || has('--version', '-v', '--help', '-h')) {
  // There is nothing to report.
} else if (env.NODE_TEST_CONTEXT) {
  report.enterTests();
} else if (/node_modules.*[/]jest([.]js)?$|react-scripts[/]scripts[/]test([.]js)?$/.test(program)) {
  if (!has('--listTests', '--showConfig', '--clearCache', '--init', '--testResultsProcessor')) {
    addArguments('jest', `--testResultsProcessor=${path.join(__dirname, 'jest.cjs')}`);
  }
} else if (/node_modules.*[/]vitest([.]mjs)?$/.test(program) && !['list', 'bench', 'init'].includes(argv[2])) {
  const readable = has('--reporter') ? [] : ['--reporter=default'];
  addArguments('vitest', ...readable, `--reporter=${path.join(__dirname, 'vitest.mjs')}`);
} else if (/node_modules.*[/](_?mocha([.]js)?|mocha[/]lib[/]cli[/]cli[.]js)$/.test(program)) {
  if (argv[2] !== 'init' && !has('-V', '--dry-run', '--list-reporters', '--list-interfaces')) require('./mocha.cjs')();
}
