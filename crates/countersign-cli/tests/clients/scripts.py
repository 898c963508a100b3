"""What the scripted model does as an executor, as a reviewer, and in a user's session."""

import re

from apis import Call

GOAL = "The greeting names its reader"
CRITERION = "greet('Ada') is 'Hello, Ada'"
USERS_REQUEST = "Use Countersign to mend the greeting, and follow its directives."
MENDED = 'def greet(name):\n    return f"Hello, {name}"\n'
DONE = {
    "outcome": "done",
    "summary": "The greeting now has the name.",
    "criteria": [{"id": "c1", "evidence": "test_greet passes", "result": "met"}],
}
PASS = {"verdict": "pass", "summary": "The diff does what the criterion says."}
MOST_WAITS = 5


def part_of(request):
    text = request.all_text()
    if USERS_REQUEST in text:
        return "session"
    return "reviewer" if re.search(r'(^|")# Review', text, re.MULTILINE) else "executor"


def for_client(client):
    return {
        "executor": lambda request: executor(client, request),
        "reviewer": lambda request: reviewer(client, request),
        "session": lambda request: session(client),
    }


def work_folder_in(directive):
    return re.search(r"Work folder: `(.+?)`", directive)[1]


def work(client, directive):
    # Some clients overwrite only a file that the model has read, so the task is a new file.
    yield client.write(f"{work_folder_in(directive)}/greeting.py", MENDED)
    # Only a part of the check, as an agent would run it.
    output = yield client.shell("python3 -m unittest tests.test_greeting")
    assert "Ran 1 test" in output and "OK" in output, f"the tests did not run and pass: {output}"


def executor(client, request):
    yield from work(client, request.all_text())
    return client.reply(request, DONE)


def reviewer(client, request):
    for attempt in client.ways_to_write(work_folder_in(request.all_text())):
        yield attempt
    return client.reply(request, PASS)


def session(client):
    contract = {"goal": GOAL, "criteria": [CRITERION]}
    start = {"workflowId": "fix", "mode": "autonomous", "contract": contract}
    result = yield client.countersign("start", start)
    found = re.search(r"the-greeting-names[\w-]+", result)
    assert found, f"no run was started: {result}"
    run = {"processId": found[0]}

    result = yield from wait_for("Execute the task", result, client, run)
    ticket = re.search(r"attemptId\W+(t\d+-\w+)", result)[1]
    if client.has_stop_hook:
        sent_back = yield "That is enough for today."
        assert "still awaits your answer" in sent_back, sent_back
    yield from work(client, result)
    result = yield client.countersign("step", {**run, "attemptId": ticket, "input": DONE})
    yield from wait_for("The run has ended", result, client, run)
    return "The run has ended."


def wait_for(words, result, client, run):
    """Checks and a launched review go on in the background, and `step` waits for them."""
    for _ in range(MOST_WAITS):
        if words in result:
            return result
        result = yield client.countersign("step", run)
    raise AssertionError(f"{words!r} never came: {result}")


def session_with_the_skill(client):
    shown = yield Call("Skill", {"skill": "countersign:task", "args": GOAL})
    assert f"with Countersign's tools: {GOAL}" in shown, shown
    return (yield from session(client))
