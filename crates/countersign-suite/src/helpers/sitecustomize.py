"""Points editable installs at the files under test, hooks unittest for Countersign if it is ever imported, and
then runs the project's own sitecustomize."""

import atexit
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


class UnittestFinder:
    def find_spec(self, name, path=None, target=None):
        if name != "unittest.runner":
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_install(module):
                execute(module)
                if HERE in sys.path:
                    import countersign_unittest

                    countersign_unittest.install(module.TextTestRunner)

            spec.loader.exec_module = execute_and_install
        return spec


def point_editable_installs_at(copy, original):
    def moved(path):
        is_inside = (path + os.sep).startswith(original + os.sep)
        if not is_inside or "site-packages" in path or (path + os.sep).startswith((copy + os.sep, HERE)):
            return path
        return copy + path[len(original) :]

    # An interpreter that lives in the work folder keeps its own library.
    library = os.path.dirname(os.path.dirname(os.__file__))
    sys.path[:] = [path if path.startswith(library) else moved(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(module, "MAPPING"):
            module.MAPPING.update({package: moved(path) for package, path in module.MAPPING.items()})


def has_helper(module):
    return os.path.exists(os.path.join(HERE, module + ".py"))


def note_what_tests_imported():
    if HERE in sys.path and ("_pytest" in sys.modules or "unittest.runner" in sys.modules):
        import countersign_report

        countersign_report.note_original_import()


def run_own_sitecustomize():
    # Helpers of an outer check may be on the path too. Looking only further on rules out a circle.
    paths = [os.path.abspath(path) for path in sys.path]
    spec = PathFinder.find_spec("sitecustomize", paths[paths.index(HERE) + 1 :])
    if spec is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if sys.version_info >= (3, 5):
    from importlib.machinery import PathFinder

    if not os.environ.get("COUNTERSIGN_INSIDE_TESTS"):
        if has_helper("countersign_unittest"):
            sys.meta_path.insert(0, UnittestFinder())
        elif has_helper("countersign_report"):
            # The check writes its own report, so none of our reporters will note this.
            atexit.register(note_what_tests_imported)
    for other in os.environ.get("COUNTERSIGN_OTHER_CHECKOUTS", "").splitlines():
        point_editable_installs_at(os.environ["COUNTERSIGN_CHECKOUT"], other)
    if os.environ.get("COUNTERSIGN_ORIGINAL"):
        point_editable_installs_at(os.environ["COUNTERSIGN_COPY"], os.environ["COUNTERSIGN_ORIGINAL"])
    run_own_sitecustomize()
