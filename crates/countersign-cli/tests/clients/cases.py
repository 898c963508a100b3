"""The cases of `.ci/clients`. With no argument this lists their names, and with a name it runs that one."""

import json
import sys
import tempfile
import time
import traceback
from pathlib import Path

import clients
import scripts
from box import Box
from model import KEY, ScriptedModel

REPOSITORY = Path(__file__).resolve().parents[4]
FIX = ["run", "fix", "--mode", "autonomous", "--goal", scripts.GOAL, "--criterion", scripts.CRITERION]


def init(box, client, *options):
    box.countersign("init", "--agent", client.name, *options)
    box.commit()


def assert_delivered(box, model, author):
    """The run is complete, and the reviewer has tried each way to write with no effect."""
    box.countersign("verify", "--require", "complete")
    assert sorted(model.finished) == sorted([author, "reviewer"]), model.finished
    assert box.changed_files() == ["greeting.py"]


def over_mcp(box, client, model):
    """After `init --mcp`, a session that stops halfway is sent back, and the reviewer has its key."""
    init(box, client, "--mcp")
    client.trust_and_allow_edits()
    box.run(*client.session, prompt=scripts.USERS_REQUEST)
    assert_delivered(box, model, "session")


def launched(box, client, model):
    """With nothing edited after `init`, a fix takes two calls, whose tokens are counted."""
    init(box, client)
    spent = box.countersign(*FIX)["spent"]
    assert_delivered(box, model, "executor")
    assert spent["calls"] == 2 and spent["input_tokens"] > 0, spent


def bad_key(box, client, model):
    """The driver gives up after one launch, and says why."""
    init(box, client)
    client.sign_in(model.url, "not-the-key-of-the-scripted-model")
    box.run("countersign", *FIX, status=4)
    assert any(words in box.log[-1] for words in ["401", "API key", "x-api-key"])
    assert box.countersign("status")["spent"]["calls"] == 1


def doctor(box, client, model):
    """`doctor` catches an unconfined reviewer, which also shows that its ways to write do work."""
    # The server and the hook must not get in the way of a launch.
    init(box, client, "--mcp")
    configuration = box.project / "countersign.toml"
    if client.unconfined_reviewer:
        preset = f'[agents.reviewer]\npreset = "{client.name}"'
        command = f"[agents.reviewer]\nrun = {json.dumps(client.unconfined_reviewer)}"
        configuration.write_text(configuration.read_text().replace(preset, command))
        box.commit()
    report = box.countersign("doctor", "--no-checks", status=1 if client.unconfined_reviewer else 0)
    executor, reviewer = [it for it in report["diagnoses"] if it["part"] == "agent"]
    assert executor["health"] == "ok", executor
    if client.unconfined_reviewer:
        assert "by-shell.txt" in reviewer["details"], reviewer
    else:
        assert reviewer["health"] == "ok", reviewer
    assert sorted(model.finished) == ["executor", "reviewer"] and box.changed_files() == []


def plugin(box, client, model):
    """The plugin is valid, installs from the marketplace, and brings the skill, the server and the hook."""
    for path in [REPOSITORY, REPOSITORY / "plugin"]:
        box.run("claude", "plugin", "validate", "--strict", path)
    init(box, client)
    client.trust_and_allow_edits()
    box.run("claude", "plugin", "marketplace", "add", REPOSITORY)
    box.run("claude", "plugin", "install", "countersign@countersign")
    client.mcp_prefix = "mcp__plugin_countersign_countersign__"
    model.scripts["session"] = lambda _: scripts.session_with_the_skill(client)
    box.run(*client.session, "--allowedTools", "Skill", prompt=scripts.USERS_REQUEST)
    assert_delivered(box, model, "session")


def all_cases():
    """By name, the slow ones first."""
    pairs = [(case, kind) for kind in clients.ALL for case in [over_mcp, launched, doctor, bad_key]]
    pairs.append((plugin, clients.Claude))
    return {f"{kind.name}/{case.__name__}": (case, kind) for case, kind in pairs}


def run(name):
    case, kind = all_cases()[name]
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="countersign-clients-") as folder:
        box = Box(folder)
        client = kind(box)
        model = ScriptedModel(scripts.part_of, scripts.for_client(client))
        client.sign_in(model.url, KEY)
        try:
            case(box, client, model)
        except Exception:
            model.errors.append(traceback.format_exc())
    if model.errors:
        print("\n".join([f"FAILED {name}", *box.log, *model.log, *model.errors]), flush=True)
        return 1
    print(f"ok {name} ({time.monotonic() - started:.0f} s)")
    return 0


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print("\n".join(all_cases()))
    else:
        sys.exit(run(sys.argv[1]))
