// A reporter for Vitest.
import { createRequire } from 'node:module';

const report = createRequire(import.meta.url)('./report.cjs');

function outcome(task, error) {
  const state = task.result?.state;
  if (state === 'pass') return task.fails ? 'expected_failure' : 'passed';
  if (state !== 'fail') return 'skipped';
  return /Assertion/.test(error?.name) || /^Snapshot/.test(error?.message) ? 'failed' : 'error';
}

function collect(file, task, titles, lines) {
  const error = task.result?.errors?.[0];
  const message = String(error?.message ?? '');
  if (!task.tasks) {
    lines.push({ test: [file, titles.join(' > '), outcome(task, error), message] });
    return;
  }
  if (error) lines.push({ broken: [file, message] });
  for (const child of task.tasks) collect(file, child, [...titles, child.name], lines);
}

export default class Reporter {
  // Vitest 3 and later.
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  onFinished(files = [], errors = []) {
    const lines = errors.map((error) => ({ broken: ['(unhandled errors)', String(error?.message)] }));
    for (const file of files) collect(file.filepath, file, [], lines);
    report.end(process.env.COUNTERSIGN_REPORT, lines);
  }
}
