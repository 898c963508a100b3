"""Hands Countersign's helpers on to the commands that tox 4 runs, whose environment it clears. PYTEST_DONT_REWRITE"""

import os

import pluggy

HERE = os.path.dirname(os.path.abspath(__file__))
HANDED_ON = (
    "COUNTERSIGN_ORIGINAL",
    "COUNTERSIGN_COPY",
    "COUNTERSIGN_CHECKOUT",
    "COUNTERSIGN_OTHER_CHECKOUTS",
    "COUNTERSIGN_INSIDE_TESTS",
    "PYTHONDONTWRITEBYTECODE",
)


# tox 3 has no such hook, and would refuse a plugin that insists on it.
@pluggy.HookimplMarker("tox")(optionalhook=True)
def tox_before_run_commands(tox_env):
    variables = {name: os.environ[name] for name in HANDED_ON if name in os.environ}
    own = tox_env.environment_variables.get("PYTHONPATH", "").split(os.pathsep)
    variables["PYTHONPATH"] = os.pathsep.join([HERE] + [path for path in own if path and path != HERE])
    tox_env.conf["set_env"].update(variables)
