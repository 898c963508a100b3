"""Reports each test's result to Countersign. PYTEST_DONT_REWRITE"""

import json
import os

import countersign_report


def pytest_configure(config):
    wanted = os.path.join(os.path.dirname(countersign_report.RESULTS), "wanted.json")
    if os.path.exists(wanted) and (hasattr(config, "workerinput") or not countersign_report.is_nested()):
        config.pluginmanager.register(Narrower(wanted), "countersign-narrower")
    if countersign_report.is_nested() or hasattr(config, "workerinput"):
        return
    if any(getattr(config.option, name, False) for name in ("collectonly", "help", "version", "markers")):
        return
    # One broken file or failing test must not hide how the others fare.
    config.option.continue_on_collection_errors = True
    config.option.maxfail = 0
    # XML is the fallback for when this plugin is not loaded.
    if "pytest_xml-" in (getattr(config.option, "xmlpath", None) or ""):
        config.option.xmlpath = None
    config.pluginmanager.register(Reporter(config), "countersign-reporter")


class Narrower:
    """Leaves out the test functions whose results nobody has asked for."""

    def __init__(self, path):
        with open(path, "rb") as file:
            wanted = json.loads(file.read().decode("utf-8"))
        self.wanted = {self.key(wanted["folder"], file, name) for file, name in wanted["tests"]}

    def key(self, folder, file, name):
        # Parameters may vary from one run to the next.
        return os.path.normpath(os.path.join(folder, file)), name.partition("[")[0]

    def pytest_collection_modifyitems(self, config, items):
        root = str(getattr(config, "rootpath", None) or config.rootdir)
        kept = [item for item in items if self.key(root, *item.nodeid.partition("::")[::2]) in self.wanted]
        # A test that is left out by mistake would count as one that fails.
        files = {self.key(root, item.nodeid.partition("::")[0], "")[0] for item in items}
        found = {self.key(root, *item.nodeid.partition("::")[::2]) for item in kept}
        if all(key in found or key[0] not in files for key in self.wanted):
            items[:] = kept


class Reporter:
    def __init__(self, config):
        self.report = countersign_report.Report("pytest")
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.running = {}

    def split(self, nodeid):
        file, _, name = nodeid.partition("::")
        return os.path.normpath(self.root + "/" + file), name

    def pytest_collectreport(self, report):
        file, name = self.split(report.nodeid)
        if report.failed:
            lines = [line[1:] for line in str(report.longrepr).splitlines() if line.startswith("E ")]
            self.report.add("broken", file, lines[-1] if lines else str(report.longrepr))
        elif report.skipped:
            self.report.add("test", file, name or "(file)", "skipped", "")
        elif not name and not report.result and file.endswith(".py"):
            self.report.add("suite", file)

    def pytest_runtest_logreport(self, report):
        outcome, message = self.running.pop(report.nodeid, (None, ""))
        if report.outcome == "rerun":
            return
        if outcome in ("failed", "error"):
            pass
        elif report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = crash.message if crash else str(report.longrepr)
            if message.startswith(("assert ", "AssertionError: assert ")):
                message = message.partition("\n")[0]  # The diff below it makes no sense on one line.
            is_assertion = not crash or message.startswith(("assert", "AssertionError", "Failed"))
            outcome = "failed" if report.when == "call" and is_assertion else "error"
        elif hasattr(report, "context"):
            pass  # A subtest that did not fail says nothing about the whole.
        elif hasattr(report, "wasxfail"):
            outcome = "expected_failure"
        elif report.skipped:
            outcome = "skipped"
        elif report.when == "call":
            outcome = "passed"
        if report.when != "teardown":
            self.running[report.nodeid] = (outcome, message)
        elif outcome:
            self.report.add("test", *self.split(report.nodeid), outcome, message)

    def pytest_unconfigure(self):
        for nodeid, (_, message) in self.running.items():
            self.report.add("test", *self.split(nodeid), "error", message or "it never ended")
        self.report.end()
