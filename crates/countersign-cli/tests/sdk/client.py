"""A scripted agent and a scripted user on the official Python SDK.

    python client.py BINARY REVISION

Each `async with` is one life of the server.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters, types

BINARY, REVISION = sys.argv[1:]
CONTRACT = {"goal": "Greet the reader", "criteria": ["greeting.txt says hello"]}
EVIDENCE = {"summary": "Wrote it", "criteria": [{"id": "c1", "evidence": "It reads: hello", "result": "met"}]}
forms = []


async def approve(_context, params):
    forms.append(params.message)
    return types.ElicitResult(action="accept", content={"decision": "approve"})


@asynccontextmanager
async def server(work, user=None):
    command = StdioServerParameters(command=BINARY, args=["mcp", "--wait", "400ms"], cwd=work)
    mode = "auto" if REVISION == "2026-07-28" else "legacy"
    async with Client(command, mode=mode, elicitation_callback=user) as client:
        assert client.protocol_version == REVISION, client.protocol_version
        assert len((await client.list_tools()).tools) == 7
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def settle(client, view):
    """Waits out checks, reviews and approvals."""
    for _ in range(200):
        if not view["directive"] or view["directive"]["role"] not in ("engine", "reviewer", "user"):
            return view
        view = await call(client, "step", processId=view["run"])
    raise AssertionError(view["next"])


async def reply(client, view, **fields):
    return await call(client, "step", processId=view["run"], attemptId=view["directive"]["ticket"], input=fields)


async def robust_task(work):
    async with server(work) as client:
        prepared = await call(client, "start", action="prepare", workflowId="moira/robust-task", parentExecutionId="none")
    async with server(work, approve) as client:
        execute = {"action": "execute", "startAttemptId": prepared["startAttemptId"]}
        view = await call(client, "start", **execute)
        assert (await call(client, "start", **execute))["run"] == view["run"]
        view = await reply(client, view, contract=CONTRACT)
        step = {"id": "s1", "action": "Write greeting.txt", "expected": "The greeting exists", "checks": ["greeting"]}
        executing = await settle(client, await reply(client, view, steps=[step]))
        assert len(forms) == 1 and "Write greeting.txt" in forms[0], forms

        (work / "greeting.txt").write_text("hello\n")
        (work.parent / "hold").touch()
        view = await reply(client, executing, outcome="done", **EVIDENCE)
        assert view["directive"]["activity"] == "check"
    (work.parent / "hold").unlink()
    async with server(work) as client:
        assert (await call(client, "session"))["run"] == view["run"]
        view = await reply(client, executing, outcome="done", **EVIDENCE)
        assert view["replayed"]
        view = await reply(client, await settle(client, view), summary="The greeting is written.")
        return await settle(client, view)


def after(result):
    flow = result["mutation"]["flow"]
    return {"flowId": flow["flowId"], "flowExpectedRevision": flow["revision"]}


async def managed_flow(work):
    """This client has no elicitation, so the controller passes the user's decision on."""
    async with server(work) as client:
        result = await call(client, "flow", action="create", contract=CONTRACT)
        result = await call(client, "flow", action="request_approval", prompt="Send it?", items=[{"to": "reader"}], **after(result))
        assert result["status"] == "needs_approval"
    async with server(work) as client:
        resume = {"action": "resume", "approve": True, "token": result["requiresApproval"]["token"], **after(result)}
        result = await call(client, "flow", **resume)
        assert result["mutation"]["applied"]
        repeat = (await client.call_tool("flow", resume)).structured_content["mutation"]
        assert repeat == {"applied": False, "code": "revision_conflict", "cancelled": False, "flow": result["flow"]}
        result = await call(client, "flow", action="finish", **EVIDENCE, **after(result))
        return await settle(client, result["view"])


async def main():
    with tempfile.TemporaryDirectory(prefix="countersign-sdk-") as folder:
        work = Path(folder) / "work"
        work.mkdir()
        shutil.copy(Path(__file__).with_name("countersign.toml"), work)
        for scenario in (robust_task, managed_flow):
            view = await scenario(work)
            assert view["result"]["outcome"] == "complete", view["result"]
            verify = [BINARY, "verify", view["run"], "--require", "complete"]
            subprocess.run(verify, cwd=work, env={"PATH": os.environ["PATH"]}, check=True, stdout=subprocess.DEVNULL)
            print(f"Python SDK, stdio, {REVISION}: {view['flow']} is complete")


asyncio.run(main())
