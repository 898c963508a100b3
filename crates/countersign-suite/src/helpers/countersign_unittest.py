"""Reports each test's result to Countersign, from unittest's own runner."""

import sys

import countersign_report

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "error",
    "addSkip": "skipped",
    "addExpectedFailure": "expected_failure",
    "addUnexpectedSuccess": "failed",
    "addSubTest": None,
}


def install(runner_class):
    run = runner_class.run

    def run_and_report(self, test):
        if countersign_report.is_nested():
            return run(self, test)
        report = countersign_report.Report("unittest")
        tests = {}
        make_result = self._makeResult
        self._makeResult = lambda: observe(make_result(), tests, report)
        self.failfast = False
        try:
            result = run(self, test)
        finally:
            del self._makeResult
        for _, fields in tests.values():
            report.add("test", *fields)
        report.end()
        return result

    runner_class.run = run_and_report


def observe(result, tests, report):
    def wrap(method, outcome):
        def record(test, *details):
            add(tests, report, test, outcome, details)
            return method(test, *details)

        return record

    for name, outcome in OUTCOMES.items():
        if hasattr(result, name):
            setattr(result, name, wrap(getattr(result, name), outcome))
    return result


def add(tests, report, test, outcome, details):
    error = details[-1] if details and isinstance(details[-1], tuple) else None
    if hasattr(test, "test_case") and type(test).__name__ == "_SubTest":
        return  # A skipped subtest says nothing about the whole.
    if outcome is None:
        if not error:
            return
        outcome = "failed" if issubclass(error[0], AssertionError) else "error"
    message = ""
    if error:
        import traceback

        message = "".join(traceback.format_exception_only(error[0], error[1]))

    module, name = type(test).__module__, test.id()
    if module == "unittest.loader":
        # It stands for a module that could not be imported.
        module, name = test._testMethodName, "(file)"
        if outcome == "error":
            report.add("broken", module, message.strip().splitlines()[-1])
            return
    elif name.startswith(module + "."):
        name = name[len(module) + 1 :].replace(".", "::")
    if module == "__main__":
        module = getattr(sys.modules[module], "__file__", module)
    # The test is kept alive so that no later one gets its id. Its first failure stands.
    known = tests.get(id(test))
    if not known or known[1][2] not in ("failed", "error"):
        tests[id(test)] = (test, (module, name, outcome, message))
