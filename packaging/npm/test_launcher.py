"""Tests the installed npm launcher, whose path is the argument, with the `node` on the PATH."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

INSTALLED = Path(sys.argv.pop(1)).resolve()
VERSION = json.loads((INSTALLED.parent / "package.json").read_text())["version"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class Launcher(unittest.TestCase):
    """Each test has a copy of the launcher, and may give it a script in place of the binary."""

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.launcher = shutil.copytree(INSTALLED.parent, self.folder / "node_modules/launcher") / INSTALLED.name

    def install(self, script, version=VERSION):
        [real] = INSTALLED.parent.parent.glob("countersign-bin-*")
        package = self.folder / "node_modules" / real.name
        package.mkdir(exist_ok=True)
        (package / "package.json").write_text(json.dumps({"version": version}))
        (package / "countersign").write_text(f"#!/bin/sh\n{script}\n")
        (package / "countersign").chmod(0o755)
        return package / "countersign"

    def assert_refused(self, words, *node_options):
        ran = subprocess.run(["node", *node_options, self.launcher], capture_output=True, text=True)
        self.assertEqual((ran.returncode, ran.stdout), (127, ""))
        self.assertIn(words, ran.stderr)

    def test_arguments_streams_and_status_pass_through(self):
        self.install('printf "[%s]" "$@"; cat; echo warning >&2; exit 4')
        ran = subprocess.run([self.launcher, "--help", "a 'é' $b", ""], input=b"\xff\r\n", capture_output=True)
        self.assertEqual(ran.stdout, "[--help][a 'é' $b][]".encode() + b"\xff\r\n")
        self.assertEqual((ran.returncode, ran.stderr), (4, b"warning\n"))

    def test_the_options_of_npx_do_not_reach_a_checks_own_npx(self):
        self.install('echo "$npm_config_package,$npm_config_yes,$npm_config_cache"')
        options = {"npm_config_package": "it", "npm_config_yes": "true", "npm_config_cache": "kept"}
        for command, inherited in [("exec", b",,kept\n"), ("run", b"it,true,kept\n")]:
            variables = {**os.environ, **options, "npm_command": command}
            self.assertEqual(subprocess.check_output([self.launcher], env=variables), inherited)

    def test_signals_reach_the_binary(self):
        self.install("trap 'exit 9' INT TERM HUP; echo ready; for _ in $(seq 600); do sleep 0.1; done")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with subprocess.Popen([self.launcher], **PIPES) as process:
                process.stdout.readline()
                process.send_signal(number)
                self.assertEqual(process.wait(), 9)

    def test_it_ends_by_the_signal_that_ended_the_binary(self):
        self.install("kill -TERM $$")
        self.assertEqual(subprocess.run([self.launcher]).returncode, -signal.SIGTERM)

    def test_a_missing_stale_or_broken_package_is_explained(self):
        self.assert_refused("--include=optional")
        self.install("true", version="0.0.1")
        self.assert_refused("is at version 0.0.1")
        self.install("true").chmod(0o644)
        self.assert_refused("cannot run the binary")

    def test_another_platform_is_explained(self):
        pretend = self.folder / "pretend.js"
        pretend.write_text('Object.defineProperty(process, "platform", { value: "win32" })')
        self.assert_refused("use WSL", "--require", pretend)

    def test_the_real_mcp_server_answers_and_ends_with_its_input(self):
        client = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        with subprocess.Popen([INSTALLED, "mcp"], cwd=self.folder, **PIPES) as server:
            request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}
            print(json.dumps(request), file=server.stdin, flush=True)
            self.assertEqual(json.loads(server.stdout.readline())["result"]["serverInfo"]["version"], VERSION)
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin)
            server.stdin.close()
            self.assertEqual(server.wait(), 0)


unittest.main()
