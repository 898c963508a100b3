"""As much of three model APIs as the clients need: reading a request, and streaming one move back."""

import json
import uuid
from dataclasses import dataclass, field

INPUT_TOKENS, OUTPUT_TOKENS = 900, 40


@dataclass
class Call:
    """A move that uses a tool. Any other move is a text, which ends the model's turn."""

    tool: str
    arguments: object


@dataclass
class Request:
    tools: list
    # Each is a pair: whether the model wrote it, and its text.
    messages: list = field(default_factory=list)
    # The strict schema that the last text must fit, if the client asks for one.
    schema: object = None

    def is_first(self):
        return not any(by_model for by_model, _ in self.messages)

    def all_text(self):
        return "\n".join(text for _, text in self.messages)

    def news(self):
        """What the client has added since the model's last move."""
        texts = []
        for by_model, text in self.messages:
            texts = [] if by_model else [*texts, text]
        return "\n".join(texts)


def text_in(value):
    """All the strings in a JSON value, however the API nests them."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(text_in, value))
    return value if isinstance(value, str) else ""


def new_id(kind):
    return f"{kind}_{uuid.uuid4().hex}"


class Anthropic:
    bad_key = {
        "type": "error",
        "error": {"type": "authentication_error", "message": "invalid x-api-key"},
    }

    def key(self, headers):
        return headers["x-api-key"]

    def read(self, body):
        messages = [(it["role"] == "assistant", text_in(it["content"])) for it in body["messages"]]
        return Request([tool["name"] for tool in body.get("tools", [])], messages)

    def events(self, move, body):
        if isinstance(move, Call):
            block = {"type": "tool_use", "id": new_id("toolu"), "name": move.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}
            reason = "tool_use"
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}
            reason = "end_turn"
        message = {
            "type": "message",
            "id": new_id("msg"),
            "role": "assistant",
            "model": body["model"],
            "content": [],
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
        }
        yield {"type": "message_start", "message": message}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        usage = {"output_tokens": OUTPUT_TOKENS}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class OpenAi:
    bad_key = {"error": {"code": "invalid_api_key", "message": "Incorrect API key provided"}}

    def key(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def read(self, body):
        request = Request([tool.get("name") for tool in body.get("tools") or []])
        request.schema = body.get("text", {}).get("format", {}).get("schema")
        for item in body["input"]:
            if "tools" in item:
                request.tools += [tool.get("name") for tool in item["tools"]]
            else:
                by_model = item.get("role") == "assistant" or item.get("type", "").endswith("_call")
                request.messages.append((by_model, text_in(item)))
        return request

    def events(self, move, _body):
        if isinstance(move, Call):
            item = {
                "type": "custom_tool_call",
                "call_id": new_id("call"),
                "namespace": "functions",
                "name": move.tool,
                "input": move.arguments,
            }
        else:
            content = [{"type": "output_text", "text": move}]
            item = {"type": "message", "role": "assistant", "content": content}
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        response = {"id": new_id("resp")}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {**response, "usage": usage}}


class Google:
    bad_key = {"error": {"code": 401, "status": "UNAUTHENTICATED", "message": "API key not valid"}}

    def key(self, headers):
        return headers["x-goog-api-key"]

    def read(self, body):
        groups = [group.get("functionDeclarations", []) for group in body.get("tools", [])]
        messages = [(it["role"] == "model", text_in(it["parts"])) for it in body["contents"]]
        return Request([tool["name"] for group in groups for tool in group], messages)

    def events(self, move, _body):
        if isinstance(move, Call):
            part = {"functionCall": {"name": move.tool, "args": move.arguments}}
        else:
            part = {"text": move}
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }


def api_at(path):
    """The API that asks a model for a move at this path, if any does."""
    endings = {"/messages": Anthropic, "/responses": OpenAi, "enerateContent": Google}
    for ending, api in endings.items():
        if path.endswith(ending):
            return api()
    return None
