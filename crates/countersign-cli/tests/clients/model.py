"""A scripted model, served on loopback.

A script is a generator. It yields the model's next move, and is sent what the client made of it.
"""

import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from apis import api_at

KEY = "dummy-key-of-the-scripted-model"
# A request with no tools is a client's own business. This does for a title, and for Gemini's choice of model.
SIDE_ANSWER = json.dumps({"complexity_score": 80, "complexity_reasoning": "It is scripted."})


class ScriptedModel(ThreadingHTTPServer):
    """`part_of` names the part that a request's conversation plays, and `scripts` has each part's script."""

    def __init__(self, part_of, scripts):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.part_of, self.scripts = part_of, scripts
        self.playing = {}
        self.finished, self.errors, self.log = [], [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_move(self, request):
        if not request.tools:
            return SIDE_ANSWER
        part = self.part_of(request)
        try:
            if request.is_first():
                self.playing[part] = self.play(part, request)
                move = next(self.playing[part])
            else:
                self.log.append(f"{part} < {request.news()[:1500]}")
                move = self.playing[part].send(request.news())
        except Exception:
            self.errors.append(f"The {part}'s script failed: {traceback.format_exc()}")
            move = "The script has failed."
        self.log.append(f"{part} > {move}")
        return move

    def play(self, part, request):
        """A script returns its last move, so that one which is cut short does not count as finished."""
        last_move = yield from self.scripts[part](request)
        self.finished.append(part)
        yield last_move


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        path = urlsplit(self.path).path
        api = api_at(path)
        if api is None:
            return self.send_error(404)
        if api.key(self.headers) != KEY:
            self.server.log.append(f"a bad key at {path}")
            return self.respond(401, "application/json", json.dumps(api.bad_key))
        body = json.loads(body)
        events = list(api.events(self.server.next_move(api.read(body)), body))
        if path.endswith(":generateContent"):
            return self.respond(200, "application/json", json.dumps(events[0]))
        return self.respond(200, "text/event-stream", "".join(map(server_sent, events)))

    def respond(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
