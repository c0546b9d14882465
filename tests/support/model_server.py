"""A scripted model on loopback, for real agent clients to talk to.

    model.on("Add a greeting", Write("hello.txt", "hi\\n"), Shell("ls"), Say("Done."))
    model.on("", Fail(429), model="flaky")

A rule applies from the latest user message that holds its words, and later rules beat earlier ones. Each tool
result since that message moves it on a step. A step may be a function of the `Ask`. In place of steps, give
a generator function: it yields steps, is sent their results, and is replayed for every request.
The latest rule, if it has no words, answers everything for its model.
"""

import inspect
import json
import select
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.wire import CACHED, FRESH, OUTPUT, WIRES, Call, Say, Shell, Write

__all__ = ["Call", "Fail", "ModelServer", "Say", "Shell", "Silence", "Write"]

PRICE = {"input": 3.0, "output": 15.0, "cached": 0.3}  # dollars for a million tokens


@dataclass
class Fail:
    status: int
    retry_after: int | None = None
    message: str = "Scripted failure"
    error: dict = field(default_factory=dict)  # more fields of the error, or others


class Silence:
    """Accept the request and never answer."""


class ModelServer:
    def __init__(self):
        self.asks = []  # every request, as an `Ask`
        self.served = []  # those that got an answer
        self.bodies = []  # every request, as it was sent
        self.headers = {}  # added to every answer
        self.chat = Say("A title")  # the answer to a request with no tools, such as a side request
        self.unanswered = []  # the requests that met `Silence`, while their clients still wait
        self.closed = threading.Event()
        self._rules = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def on(self, words, *steps, model=None):
        self._rules.insert(0, (words, model, steps))

    def tokens(self, model=None):
        return self._count(model) * (FRESH + CACHED + OUTPUT)

    def cost(self, model=None):
        each = FRESH * PRICE["input"] + CACHED * PRICE["cached"] + OUTPUT * PRICE["output"]
        return self._count(model) * each / 1e6

    def close(self):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()

    def step_for(self, ask):
        if not ask.tools:
            return self.chat
        rules = [(words, steps) for words, model, steps in self._rules if model in (None, ask.model)]
        if rules and not rules[0][0]:
            return _play(rules[0][1], ask, ask.results)
        for at in reversed(range(len(ask.history))):
            role, text = ask.history[at]
            for words, steps in rules:
                if role == "user" and words and words in text:
                    return _play(steps, ask, [text for role, text in ask.history[at:] if role == "tool"])
        return Say("No rule matches.")

    def _count(self, model):
        return sum(model in (None, ask.model) for ask in self.served)


def _play(steps, ask, results):
    if inspect.isgeneratorfunction(steps[0]):
        script = steps[0]()
        step = next(script)
        for result in results:
            step = script.send(result)
        return step
    step = steps[min(len(results), len(steps) - 1)]  # the last step repeats
    return step(ask) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers["Content-Length"]))
        wire = next((WIRES[end] for end in WIRES if self.path.partition("?")[0].endswith(end)), None)
        if wire is None:
            return self.send_error(404)
        ask = wire.read(json.loads(body))
        model.asks.append(ask)
        model.bodies.append(json.loads(body))
        try:
            step = model.step_for(ask)
        except Exception:  # a dropped connection would have the client retry for a minute
            step = Say(f"The script failed on {ask.results[-1:]}: {traceback.format_exc()}")
        if isinstance(step, Silence):
            return self._keep_waiting(model, ask)
        if isinstance(step, Fail):
            error = {"type": "error", "error": {"type": "api_error", "message": step.message, **step.error}}
            wait = {} if step.retry_after is None else {"Retry-After": step.retry_after}
            return self._send(step.status, json.dumps(error), {"Content-Type": "application/json", **wait})
        model.served.append(ask)
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in wire.answer(ask, step)
        )
        return self._send(200, stream, {"Content-Type": "text/event-stream"})

    def _keep_waiting(self, model, ask):
        model.unanswered.append(ask)
        while not (model.closed.is_set() or select.select([self.connection], [], [], 0.02)[0]):
            pass  # the connection becomes readable when the client hangs up
        model.unanswered.remove(ask)

    def _send(self, status, text, headers):
        self.send_response(status)
        for name, value in {
            **self.server.model.headers,
            **headers,
            "Content-Length": len(text.encode()),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
