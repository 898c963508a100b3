// A scripted agent and a scripted user on the official TypeScript SDK.
//
//   node client.mjs BINARY stdio|http REVISION
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [binary, transport, revision] = process.argv.slice(2);
const overHttp = transport === "http";
const home = mkdtempSync(join(tmpdir(), "countersign-sdk-"));
const place = { cwd: join(home, "work"), env: { PATH: process.env.PATH, HOME: home } };
mkdirSync(place.cwd);
copyFileSync(new URL("countersign.toml", import.meta.url), join(place.cwd, "countersign.toml"));
const countersign = (...args) => execFileSync(binary, args, { ...place, stdio: "pipe" }).toString().trim();

const tokens = overHttp && {
  agent: countersign("token", "add", "writer", "--role", "planner,executor,coordinator"),
  user: countersign("token", "add", "lead", "--role", "user"),
};
const forms = [];
let server, agent, user;

async function connect(channel) {
  const mode = revision === "2026-07-28" ? { pin: revision } : "legacy";
  const client = new Client(
    { name: "scripted", version: "1" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
  );
  client.setRequestHandler("elicitation/create", ({ params }) => {
    forms.push(params.message);
    return { action: "accept", content: { decision: "approve" } };
  });
  await client.connect(channel);
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return client;
}

async function startServer() {
  if (!overHttp) {
    const args = ["mcp", "--wait", "400ms"];
    agent = user = await connect(new StdioClientTransport({ command: binary, args, ...place }));
    return;
  }
  const args = ["serve", "--listen", "127.0.0.1:0", "--wait", "400ms"];
  server = spawn(binary, args, { ...place, stdio: ["ignore", "pipe", "inherit"] });
  const [line] = await once(createInterface(server.stdout), "line");
  const url = new URL(line.match(/http:\S+/)[0]);
  const bearing = (token) =>
    connect(new StreamableHTTPClientTransport(url, { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
  [agent, user] = [await bearing(tokens.agent), await bearing(tokens.user)];
}

async function stopServer() {
  for (const client of new Set([agent, user])) await client?.close();
  if (server?.kill()) await once(server, "exit");
}

async function restartServer() {
  await stopServer();
  await startServer();
}

async function call(name, args, client = agent) {
  const result = await client.callTool({ name, arguments: args });
  assert.equal(result.isError, false, result.content[0].text);
  return result.structuredContent;
}

// Waits out checks, reviews and approvals. Only the user's client is shown a form.
async function settle(view) {
  for (let calls = 0; ["engine", "reviewer", "user"].includes(view.directive?.role); calls++) {
    assert.ok(calls < 200, view.next);
    view = await call("step", { processId: view.run }, view.directive.role === "user" ? user : agent);
  }
  return view;
}

const reply = (view, input) => ({ processId: view.run, attemptId: view.directive.ticket, input });
const contract = { goal: "Greet the reader", criteria: ["greeting.txt says hello"] };
const evidence = { summary: "Wrote it", criteria: [{ id: "c1", evidence: "It reads: hello", result: "met" }] };

async function robustTask() {
  const { startAttemptId } = await call("start", { action: "prepare", workflowId: "moira/robust-task", parentExecutionId: "none" });
  await restartServer();
  let view = await call("start", { action: "execute", startAttemptId });
  assert.equal((await call("start", { action: "execute", startAttemptId })).run, view.run);

  view = await call("step", reply(view, { contract }));
  const steps = [{ id: "s1", action: "Write greeting.txt", expected: "The greeting exists", checks: ["greeting"] }];
  view = await settle(await call("step", reply(view, { steps })));
  assert.equal(forms.length, 1);
  assert.match(forms[0], /Write greeting.txt/);

  writeFileSync(join(place.cwd, "greeting.txt"), "hello\n");
  writeFileSync(join(home, "hold"), "");
  const done = reply(view, { outcome: "done", ...evidence });
  assert.equal((await call("step", done)).directive.activity, "check");
  await restartServer();
  rmSync(join(home, "hold"));
  assert.equal((await call("session", {})).run, view.run);
  view = await call("step", done);
  assert.equal(view.replayed, true);
  view = await call("step", reply(await settle(view), { summary: "The greeting is written." }));
  return settle(view);
}

async function managedFlow() {
  const after = ({ mutation: { flow } }, move) => ({ flowId: flow.flowId, flowExpectedRevision: flow.revision, ...move });
  const update = after(await call("flow", { action: "create", contract }), { action: "update", state: { cursor: 3 } });
  let result = await call("flow", update);
  await restartServer();
  const { mutation } = (await agent.callTool({ name: "flow", arguments: update })).structuredContent;
  assert.deepEqual(mutation, { applied: false, code: "revision_conflict", cancelled: false, flow: result.flow });

  result = await call("flow", after(result, { action: "request_approval", prompt: "Send it?", items: [{ to: "reader" }] }));
  if (overHttp) assert.equal(result.status, "needs_approval");
  await settle(result.view);
  assert.equal(forms.length, 2);
  assert.match(forms[1], /Send it\?/);

  result = await call("flow", { action: "get", flowId: result.flow.flowId });
  assert.deepEqual(result.view.managed.state, { cursor: 3 });
  return settle((await call("flow", after(result, { action: "finish", ...evidence }))).view);
}

try {
  await startServer();
  assert.equal((await agent.listTools()).tools.length, 7);
  for (const scenario of [robustTask, managedFlow]) {
    const view = await scenario();
    assert.equal(view.result.outcome, "complete");
    countersign("verify", view.run, "--require", "complete");
    console.log(`TypeScript SDK, ${transport}, ${revision}: ${view.flow} is complete`);
  }
} finally {
  await stopServer();
  rmSync(home, { recursive: true });
}
