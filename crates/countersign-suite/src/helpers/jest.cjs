// Jest hands this its results when it has run, and the project's own reporters stay as they are.
'use strict';
const report = require('./report.cjs');

const withoutStack = (text) => String(text || '').split(/\n\s+at /)[0];

function outcome(test) {
  if (test.status === 'passed') return test.failing ? 'expected_failure' : 'passed';
  if (test.status !== 'failed') return 'skipped';
  const isMatcher = (test.failureDetails || []).some((detail) => detail && detail.matcherResult);
  return isMatcher || /expect|assert/i.test(test.failureMessages.join().split('\n')[0]) ? 'failed' : 'error';
}

module.exports = (results) => {
  const lines = [];
  for (const { testFilePath: file, testExecError, testResults, failureMessage } of results.testResults) {
    if (testExecError) lines.push({ broken: [file, withoutStack(testExecError.message || failureMessage)] });
    for (const test of testResults) {
      const name = [...test.ancestorTitles, test.title].join(' > ');
      lines.push({ test: [file, name, outcome(test), withoutStack((test.failureMessages || [])[0])] });
    }
  }
  report.end(process.env.COUNTERSIGN_REPORT, lines);
  return results;
};
