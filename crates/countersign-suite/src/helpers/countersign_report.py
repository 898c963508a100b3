"""Writes one runner's results for Countersign, as lines of JSON."""

import json
import os
import sys
import tempfile

INSIDE = "COUNTERSIGN_INSIDE_TESTS"
RESULTS = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "results")


def is_nested():
    """A runner that a test starts is that test's own business."""
    return bool(os.environ.get(INSIDE)) or Report.is_open


class Report:
    is_open = False

    def __init__(self, runner):
        # Tests may replace `open` and `os`, so nothing of theirs is needed between here and the end.
        handle, _ = tempfile.mkstemp(prefix=runner + "-", dir=RESULTS)
        self.file = os.fdopen(handle, "w")
        self.lines = []
        Report.is_open = True
        os.environ[INSIDE] = "1"

    def add(self, kind, *fields):
        fields = [field[:2000].encode("utf-8", "replace").decode("utf-8") for field in fields]
        self.lines.append({kind: fields if len(fields) > 1 else fields[0]})

    def end(self):
        for line in self.lines + [{"end": len(self.lines)}]:
            self.file.write(json.dumps(line) + "\n")
        self.file.close()
        Report.is_open = False
        os.environ.pop(INSIDE, None)
        note_original_import()


def note_original_import():
    originals = os.environ.get("COUNTERSIGN_OTHER_CHECKOUTS", "").splitlines()
    if os.environ.get("COUNTERSIGN_ORIGINAL"):
        originals.append(os.environ["COUNTERSIGN_ORIGINAL"])
    for original in originals:
        note_import_from(original)


def note_import_from(original):
    own = os.environ.get("COUNTERSIGN_COPY") or os.environ["COUNTERSIGN_CHECKOUT"]
    elsewhere = (own + os.sep, os.path.dirname(RESULTS) + os.sep, os.path.dirname(os.__file__) + os.sep)
    for module in list(sys.modules.values()):
        path = module.__dict__.get("__file__") if type(module) is type(sys) else None
        if not isinstance(path, str) or not path.startswith(original + os.sep):
            continue
        is_installed = "site-packages" in path or path.startswith(os.path.dirname(sys.executable))
        if not is_installed and not path.startswith(elsewhere):
            with open(os.path.join(RESULTS, "original"), "w") as file:
                file.write(path[len(original) + 1 :])
            return
