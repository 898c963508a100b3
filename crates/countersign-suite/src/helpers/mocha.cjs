// Listens to Mocha's runner. Mocha takes only one reporter, and that stays the project's own.
'use strict';
const { EventEmitter } = require('events');
const report = require('./report.cjs');

// One failing test must not hide how the others fare.
function neverBail(suite) {
  suite.bail(false);
  suite.suites.forEach(neverBail);
}

function listen(runner, destination) {
  const lines = [];
  const add = (test, outcome, message = '') => {
    const titles = test.titlePath ? test.titlePath() : [test.title];
    lines.push({ test: [test.file || test.parent?.file || '', titles.join(' > '), outcome, message] });
  };
  neverBail(runner.suite);
  runner.on('pass', (test) => add(test, 'passed'));
  runner.on('pending', (test) => add(test, 'skipped'));
  runner.on('fail', (test, error) => {
    const isAssertion = test.type !== 'hook' && (/Assertion/.test(error?.name) || error?.expected !== undefined);
    add(test, isAssertion ? 'failed' : 'error', String(error?.message ?? error));
  });
  runner.on('end', () => report.end(destination, lines));
}

// Mocha's modules differ from one version to the next, but its runner always announces `start`.
module.exports = () => {
  const { env } = process;
  // Given options for Node, Mocha starts itself again, and that process fills this one's report.
  const destination = env.COUNTERSIGN_MOCHA_REPORT || report.begin('mocha');
  env.COUNTERSIGN_MOCHA_REPORT = destination;
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (event, ...details) {
    if (event === 'start' && this.suite?.root) {
      EventEmitter.prototype.emit = emit;
      delete env.COUNTERSIGN_MOCHA_REPORT;
      report.enterTests();
      listen(this, destination);
    }
    return emit.call(this, event, ...details);
  };
};
