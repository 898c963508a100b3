"""A scratch home and a small project, in the network namespace that `.ci/clients` has made."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

# Only a hang takes this long.
MOST_SECONDS = 200
GET_FLAGS, SET_FLAGS, IS_UP = 0x8913, 0x8914, 1
INTERFACE_REQUEST = struct.Struct("16sH22x")

TEST = """\
import unittest


class Greeting(unittest.TestCase):
    def test_greet(self):
        from greeting import greet

        self.assertEqual(greet("Ada"), "Hello, Ada")
"""


def bring_up_loopback():
    """Refuses any network but a new namespace's, in which no interface is up yet."""
    with socket.socket() as control:
        for _, name in socket.if_nameindex():
            state = fcntl.ioctl(control, GET_FLAGS, INTERFACE_REQUEST.pack(name.encode(), 0))
            if INTERFACE_REQUEST.unpack(state)[1] & IS_UP:
                raise SystemExit("A client runs only in a network namespace. Use .ci/clients.")
        fcntl.ioctl(control, SET_FLAGS, INTERFACE_REQUEST.pack(b"lo", IS_UP))


class Box:
    def __init__(self, folder):
        bring_up_loopback()
        self.folder = Path(folder).resolve()
        self.project = self.folder / "project"
        self.log = []
        self.environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        for variable, name in [("HOME", "home"), ("TMPDIR", "tmp")]:
            (self.folder / name).mkdir()
            self.environment[variable] = str(self.folder / name)
        self.save("home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
        self.save("project/.gitignore", "__pycache__/\n")
        self.save("project/tests/test_greeting.py", TEST)
        self.run("git", "init", "--quiet")
        self.commit()

    def save(self, path, content):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Set up")

    def changed_files(self):
        return [line[3:] for line in self.run("git", "status", "--porcelain").splitlines()]

    def run(self, *command, prompt="", status=0):
        """Runs `command` in the project, asserts its exit status, and gives its standard output."""
        process = subprocess.Popen(
            command,
            cwd=self.project,
            env={**self.environment, "PWD": str(self.project)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            output, errors = process.communicate(prompt, timeout=MOST_SECONDS)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            os.killpg(process.pid, signal.SIGTERM)
            raise
        self.log.append(f"$ {' '.join(map(str, command))}\n{errors[-3000:]}{output[-3000:]}")
        assert process.returncode == status, f"{command[0]} exited with {process.returncode}"
        return output

    def countersign(self, *arguments, status=0):
        return json.loads(self.run("countersign", "--json", *arguments, status=status))
