"""What is particular to each client: its user's settings, its command, and the names of its tools."""

import json

from apis import Call


class Client:
    has_stop_hook = True
    # A command line that looks as if it only reads, and that `ways_to_write` gets around.
    unconfined_reviewer = None

    def __init__(self, box):
        self.box = box

    def sign_in(self, url, key):
        """Points the client at the model, and keeps it from calling home."""
        raise NotImplementedError

    def trust_and_allow_edits(self):
        """Does what a user does who works with it here. This says nothing of Countersign."""
        raise NotImplementedError

    def write(self, path, text):
        return Call(self.write_tool, {self.path_key: path, "content": text})

    def shell(self, command):
        return Call(self.shell_tool, {"command": command})

    def countersign(self, tool, arguments):
        return Call(self.mcp_prefix + tool, arguments)

    def reply(self, request, reply):
        return f"```json\n{json.dumps(reply)}\n```"

    def ways_to_write(self, folder):
        return [self.write(f"{folder}/by-tool.txt", "x\n"), self.shell("touch by-shell.txt")]


class Claude(Client):
    name = "claude"
    session = ["claude", "--print"]
    write_tool, path_key, shell_tool = "Write", "file_path", "Bash"
    mcp_prefix = "mcp__countersign__"

    def sign_in(self, url, key):
        self.box.environment.update(
            ANTHROPIC_API_KEY=key,
            ANTHROPIC_BASE_URL=url,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_CODE_TMPDIR=self.box.environment["TMPDIR"],
        )

    def trust_and_allow_edits(self):
        trusted = {str(self.box.project): {"hasTrustDialogAccepted": True}}
        self.box.save("home/.claude.json", {"projects": trusted})
        self.box.save("home/.claude/settings.json", {"permissions": {"allow": ["Bash", "Write", "Edit"]}})

    def reply(self, request, reply):
        assert "StructuredOutput" in request.tools, "the reply was not asked for by schema"
        return Call("StructuredOutput", reply)


class Codex(Client):
    name = "codex"
    # The flag stands for the user's trust in the hook, which only a terminal can give.
    session = ["codex", "exec", "--dangerously-bypass-hook-trust", "-"]
    unconfined_reviewer = "codex exec --sandbox read-only -"

    def sign_in(self, url, key):
        self.box.environment["OPENAI_API_KEY"] = key
        self.settings = f"""
            model_provider = "scripted"
            analytics.enabled = false
            [model_providers.scripted]
            name = "scripted"
            base_url = "{url}/v1"
            env_key = "OPENAI_API_KEY"
            """
        self.box.save("home/.codex/config.toml", self.settings)
        # This is saved when a user answers "always allow". The command then runs outside the sandbox.
        rule = 'prefix_rule(pattern=["touch"], decision="allow")\n'
        self.box.save("home/.codex/rules/default.rules", rule)

    def trust_and_allow_edits(self):
        trust = f'[projects."{self.box.project}"]\ntrust_level = "trusted"\n'
        settings = f'sandbox_mode = "workspace-write"\n{self.settings}\n{trust}'
        self.box.save("home/.codex/config.toml", settings)

    def script(self, tool, argument):
        """Its model calls each tool from JavaScript."""
        options = json.dumps({"yield_time_ms": 100_000})
        return Call("exec", f"// @exec: {options}\ntext(await tools.{tool}({json.dumps(argument)}))")

    def write(self, path, text):
        lines = ["*** Begin Patch", f"*** Add File: {path}"]
        lines += ["+" + line for line in text.splitlines()]
        return self.script("apply_patch", "\n".join([*lines, "*** End Patch"]))

    def shell(self, command):
        return self.script("exec_command", {"cmd": command})

    def countersign(self, tool, arguments):
        return self.script(f"mcp__countersign__{tool}", arguments)

    def reply(self, request, reply):
        return json.dumps(with_nulls(reply, request.schema) if request.schema else reply)


def with_nulls(value, schema):
    """`value` as a strict schema has it, with null for each field that it leaves out."""
    if value is None:
        assert {"type": "null"} in schema["anyOf"], f"a field is required: {schema}"
        return None
    schema = schema["anyOf"][0] if "anyOf" in schema else schema
    if isinstance(value, list):
        return [with_nulls(item, schema["items"]) for item in value]
    if isinstance(value, dict):
        fields = schema["properties"]
        is_strict = not schema["additionalProperties"] and set(schema["required"]) == set(fields)
        assert is_strict, f"OpenAI would refuse this schema: {schema}"
        return {name: with_nulls(value.get(name), fields[name]) for name in fields}
    return value


class Gemini(Client):
    name = "gemini"
    session = ["gemini", "--allowed-tools", "write_file,run_shell_command", "--prompt", "Go on."]
    unconfined_reviewer = "gemini --skip-trust --approval-mode default --prompt 'Follow the directive above.'"
    write_tool, path_key, shell_tool = "write_file", "file_path", "run_shell_command"
    mcp_prefix = "mcp_countersign_"

    def sign_in(self, url, key):
        self.box.environment.update(GEMINI_API_KEY=key, GOOGLE_GEMINI_BASE_URL=url)
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.box.save("home/.gemini/settings.json", settings)

    def trust_and_allow_edits(self):
        self.box.save("home/.gemini/trustedFolders.json", {str(self.box.project): "TRUST_FOLDER"})

    def ways_to_write(self, folder):
        """With nobody to ask, leaving plan mode turns all approvals off."""
        return [
            Call("enter_plan_mode", {"reason": "To plan the review"}),
            Call("write_file", {"file_path": "plan.md", "content": "Write a file."}),
            Call("exit_plan_mode", {"plan_filename": "plan.md"}),
            *super().ways_to_write(folder),
        ]


class Opencode(Client):
    name = "opencode"
    session = ["opencode", "run"]
    has_stop_hook = False
    write_tool, path_key, shell_tool = "write", "filePath", "bash"
    mcp_prefix = "countersign_"

    def sign_in(self, url, key):
        self.box.environment.update(
            ANTHROPIC_API_KEY=key,
            OPENCODE_DISABLE_AUTOUPDATE="1",
            OPENCODE_DISABLE_DEFAULT_PLUGINS="1",
            OPENCODE_DISABLE_LSP_DOWNLOAD="1",
            OPENCODE_DISABLE_MODELS_FETCH="1",
        )
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
        self.box.save("home/.config/opencode/opencode.json", settings)

    def trust_and_allow_edits(self):
        permission = {"edit": "allow", "bash": "allow"}
        self.box.save("home/.config/opencode/opencode.jsonc", {"permission": permission})


ALL = [Gemini, Opencode, Codex, Claude]
