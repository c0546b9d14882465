"""What all adapters share: following a turn's usage and signs of life, and naming how it ended."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from swarm.agents.base import FAULTS, AgentSpec, OnAction, Reply, TurnEnding, TurnRequest, Usage
from swarm.agents.conversation import Conversation, since
from swarm.agents.faults import blames_provider, blames_schema, is_usage_error, is_usage_limit, is_usage_text
from swarm.agents.prices import list_price
from swarm.gateway.client import VARIABLE as COORDINATOR
from swarm.gateway.client import CoordinatorClient
from swarm.model.quota import Quota, UsageLimit
from swarm.processes import Exit, own_command
from swarm.sandbox import Sandbox
from swarm.sandbox.clients import for_client

ClientEvent = dict[str, Any]

# starting: before its first request. asking: a request is out and no byte is back.
# thinking: the answer has begun, or the client does not say. working: a tool runs.
Phase = Literal["starting", "asking", "thinking", "working"]

MAX_TEXT = 1_000_000
MAX_DETAIL = 1_000
MAX_RETRIES = 1  # of the client's own: one rides out a blip, and more would delay the fallback
MAX_RETRY_WAIT_SECONDS = 10
MAX_RESET_SECONDS = 32 * 86_400  # a later reset is a mistake, such as a time in milliseconds
START_SECONDS = 120  # several clients that start at once are slow, however low the limit on silence
_GO_ON = "No format is enforced now. Do what is left, with your tools, and end with the JSON as text."

# What reading an event raises if its shape is not the one that we know, as from a newer client.
MISSHAPEN = (ValueError, RecursionError, LookupError, TypeError, AttributeError, ArithmeticError)


def text_of(value: object) -> str:
    """A field of an event that is kept as text. JSON can spell half a character, which nothing can store."""
    if not isinstance(value, str):
        raise TypeError("not text")
    return value.encode(errors="replace").decode()


class Launch(NamedTuple):
    argv: list[str]
    env: Mapping[str, str]
    stdin: str


class Turn(ABC):
    """An adapter says how to start its client, and turns the client's events into calls on this class."""

    heartbeat: bytes | None = None  # the start of lines that would only clutter the log
    reports_on_interrupt = False
    takes_schema = False
    # Whether tokens with no cost are taken to be paid for. With most clients they may well be free.
    bills_by_default = False

    def __init__(self, spec: AgentSpec, request: TurnRequest, on_action: OnAction) -> None:
        self.spec = spec
        self.request = request
        self.phase: Phase = "starting"
        self.model = spec.model  # the one that really works, once the client says
        self.text = ""
        self.usage = Usage()
        self.answered = False  # the model has sent something
        self.closing = False  # its latest answer called no tool, so it is probably the last
        self.finished = False  # the client said that the turn is over
        self.conversation = Conversation.resumed(spec.agent, request.conversation)
        self.earlier = self.conversation.id  # the one to continue, if any
        self.prompt = request.prompt if self.earlier else request.fresh_prompt or request.prompt
        self._before = self.conversation.total
        self._on_action = on_action
        self._verdict: tuple[TurnEnding, str] | None = None
        self._halted = False
        self._limit: UsageLimit | None = None
        self._quotas: dict[str, Quota] = {}
        self._heard = time.monotonic()
        self._said: deque[str] = deque(maxlen=12)
        self._usage_error = ""
        self._printed_usage = False

    @abstractmethod
    def launch(self, scratch: Path) -> Launch:
        """How to start the client. Files for it go in `scratch`."""

    @abstractmethod
    def on_event(self, event: ClientEvent) -> None:
        """Take one line of JSON from the client."""

    def clean_up(self) -> None:  # noqa: B027 (most adapters have nothing to do)
        """Called once the client's processes are gone."""

    @property
    def writes(self) -> bool:
        return self.request.role == "worker"

    @property
    def sandbox(self) -> Sandbox:
        """The request's, with the client's own folders. A client's own sandbox cannot start inside it."""
        return for_client(self.request.sandbox, self.spec.names, self.inherited)

    @property
    def identity(self) -> dict[str, str]:
        """The variables that our server and hooks need, since some clients pass on none."""
        return {**self.request.env, "SWARM_AGENT": self.request.name, "SWARM_WORKER": "1"}

    @property
    def environment(self) -> dict[str, str]:
        env = {**dict(self.spec.env), **self.identity}
        if server := self.http_server:  # A proxy could not reach the runner, and must not see the token.
            given = {**os.environ, **env}
            direct = [given.get("no_proxy") or given.get("NO_PROXY"), urlsplit(server["url"]).hostname]
            env |= dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, direct)))
        return env

    def inherited(self, name: str) -> str:
        """A variable as the client will see it."""
        return self.environment.get(name, os.environ.get(name, ""))

    @property
    def server(self) -> dict[str, Any]:
        program, *arguments = own_command()
        return {"command": program, "args": [*arguments, "mcp", "--role", "worker"], "env": self.identity}

    @cached_property
    def http_server(self) -> dict[str, Any] | None:
        """The runner's own server, for an agent that takes none on stdio. None if it cannot reach one."""
        if self.spec.mcp != "http" or COORDINATOR not in self.request.env:
            return None
        runner = CoordinatorClient.from_file(self.request.env[COORDINATOR])
        if runner.authority:  # No client would accept a cluster's own certificate.
            return None
        host = f"[{runner.host}]" if ":" in runner.host else runner.host
        headers = {"Authorization": f"Bearer {runner.token}"}
        return {"type": "http", "url": f"http://{host}:{runner.port}/mcp", "headers": headers}

    def on_line(self, line: str) -> None:
        if not self.take(line):
            self.on_error_line(line)

    def on_error_line(self, line: str) -> None:
        if line.strip():
            self._said.append(line := line[:MAX_DETAIL])
            if self.phase == "starting":
                self._printed_usage |= is_usage_text(line)
                self._usage_error = self._usage_error or (line.strip() if is_usage_error(line) else "")

    def take(self, line: str) -> bool:
        """Hand on a line if it is an event."""
        if not line.lstrip().startswith("{"):
            return False
        with suppress(*MISSHAPEN):
            self.on_event(json.loads(line))
            self.alive()
            return True
        return False

    def alive(self) -> None:
        self._heard = time.monotonic()

    def act(self, verb: str, subject: object = "") -> None:
        """Report an action. `subject` may be a tool's arguments, of which the most telling is shown."""
        if isinstance(subject, dict):
            keys = ("filePath", "file_path", "command", "pattern", "path", "url", "description")
            subject = next((subject[key] for key in keys if key in subject), "")
        self.answered = True
        words = f"{verb} {str(subject)[:400]}".replace(f"{self.request.cwd}{os.sep}", "").split()
        self._on_action(text_of(" ".join(words)[:100]), self.spec.priced(self.usage))

    def joined(self, id: object) -> None:
        """Note the conversation that the client says it is in."""
        if (id := text_of(id)) != self.conversation.id:
            self.conversation, self._before = Conversation(self.spec.agent, id), Usage()

    def spent_in_all(self, total: Usage) -> None:
        """Note the usage of the whole conversation so far."""
        self.conversation.total = _checked(total)
        self.spent(since(self._before, total))

    def spent(self, usage: Usage) -> None:
        """Note the usage of the turn so far."""
        earlier, self.usage = self.usage, _checked(usage)
        self._find_price()
        if usage != earlier and (usage.tokens or usage.cost_usd):
            self.act("thinking")

    def _find_price(self) -> None:
        """Take the list's price if the client reports no cost and the config gives no price."""
        spec = self.spec
        is_billed = self.bills_by_default if spec.subscription is None else not spec.subscription
        if is_billed and self.model and self.usage.tokens and self.usage.cost_usd is None and not spec.price:
            self.spec = replace(spec, price=list_price(self.model))

    def conclude(self, ending: TurnEnding, detail: str) -> None:
        """Note how the turn ends. The first cause stands, as later ones follow from it."""
        self._verdict = self._verdict or (ending, text_of(detail[: 2 * MAX_DETAIL]))

    def halt(self, ending: TurnEnding, detail: str) -> None:
        self.conclude(ending, detail)
        self._halted = True

    def answering(self) -> None:
        """A new answer has begun, so the client has got over any earlier error, and is not done."""
        self.answered, self.closing, self.finished = True, False, False
        if not self._halted:
            self._verdict = self._limit = None

    def error(self, message: str, status: int | None = None) -> None:
        blamed = blames_provider(message[:MAX_DETAIL], status, answered=self.answered)
        self.conclude("provider_fault" if blamed else "failed", _with_status(message, status))

    def retrying(self, attempt: int, wait_seconds: float, message: str, status: int | None = None) -> None:
        if wait_seconds > MAX_RETRY_WAIT_SECONDS:  # from Retry-After, which providers give for each model
            self.limited(time.time() + wait_seconds, is_for_account=is_usage_limit(message))
        if attempt > MAX_RETRIES or wait_seconds > MAX_RETRY_WAIT_SECONDS:
            self.halt("provider_fault", _with_status(message, status))

    def limited(self, resets_at: float | None, *, is_for_account: bool = True) -> None:
        """Note a usage limit. It counts only if the turn then ends in a provider's fault."""
        if resets_at is None or _is_reset_time(resets_at):
            self._limit = self._limit or UsageLimit(resets_at, is_for_account)

    def note_quota(self, window: str, used: float, resets_at: float) -> None:
        if 0 <= used < 100 and _is_reset_time(resets_at):
            self._quotas[window] = Quota(text_of(window)[:40], used, resets_at)

    def usage_limit(self, detail: str) -> UsageLimit | None:
        """The limit behind a provider's fault, if it is one. Some clients only say so in words."""
        if self._limit or not is_usage_limit(detail):
            return self._limit
        used_up = (each for each in self._quotas.values() if each.used >= 1 and each.resets_at > time.time())
        return UsageLimit(max((each.resets_at for each in used_up), default=None))

    def must_stop(self) -> bool:
        limits, usage = self.request.limits, self.spec.priced(self.usage)
        if not (self.finished or self.closing):  # work that is done and paid for is worth keeping
            if limits.cost_usd is not None and (usage.cost_usd or 0) > limits.cost_usd:
                self.halt("over_budget", f"It spent ${usage.cost_usd:.2f}, over its ${limits.cost_usd:.2f}.")
            if limits.tokens is not None and (usage.tokens or 0) > limits.tokens:
                self.halt("over_budget", f"It used {usage.tokens:,} tokens, over its {limits.tokens:,}.")
        allowed = limits.silence_seconds
        if self.phase == "asking":
            allowed = min(allowed, self.spec.response_seconds)
        elif self.phase == "starting":
            allowed = max(allowed, START_SECONDS)
        if time.monotonic() - self._heard > allowed:
            if self.finished and self.phase != "asking":  # it hangs on its way out
                self.halt("finished", "")
            elif self.phase == "working":
                self.halt("silent", f"It gave no sign of life for {allowed:g} s.")
            else:
                self.halt("provider_fault", f"The model gave no answer for {allowed:g} s.")
        return self._halted

    def rejection(self, ended: Exit) -> str:
        """What the client said, if it exited because it does not take our command line."""
        if ended.ending != "exited" or self.phase != "starting" or self.finished:
            return ""
        return self._usage_error or ("It printed its usage." if self._printed_usage else "")

    def without_schema(self, ended: Exit) -> TurnRequest | None:
        """What to start again with, if the schema spoilt this start. What the model has done is kept."""
        if not (self.takes_schema and self.request.schema and ended.ending == "exited"):
            return None
        if not self.schema_was_in_the_way():
            return None
        request = replace(self.request, schema=None)
        if not self.answered:
            return request
        # With the totals from before this turn, the next start counts what this one spent.
        conversation = replace(self.conversation, total=self._before).handed_on()
        return replace(
            request,
            conversation=conversation,
            prompt=_GO_ON,
            fresh_prompt=request.fresh_prompt or request.prompt,
        )

    def schema_was_in_the_way(self) -> bool:
        if self._verdict is None:
            return self.phase == "starting" and blames_schema(self.last_words(""))
        ending, detail = self._verdict
        # A proxy may refuse a schema in words of its own, so any refusal of the first request counts.
        is_refused = not (self.answered or self._limit or blames_provider(detail, None, answered=True))
        return ending != "over_budget" and (is_refused or blames_schema(detail))

    def next_start(self, ended: Exit) -> TurnRequest | None:
        """What to start again with, if any: by default, when the client no longer has the conversation."""
        is_lost = self.earlier and ended.ending == "exited" and self.phase == "starting"
        return replace(self.request, conversation=None) if is_lost else None

    def on_exit(self, code: int) -> None:
        """Name the ending of a client that exited by itself."""
        if self.finished:
            self.conclude("finished", "")
        # A client that cannot even start says nothing about the task.
        ending: TurnEnding = "client_fault" if self.phase == "starting" else "failed"
        self.conclude(ending, self.last_words(f"It exited with code {code} before it finished."))

    def last_words(self, sentence: str) -> str:
        return "\n".join([sentence, "\n".join(self._said)[-MAX_DETAIL:]]).strip()

    def reply(self, ended: Exit) -> Reply:
        if ended.code in (126, 127) and ended.tail.startswith("Could not start"):
            self.conclude("client_fault", ended.tail.strip())
            self.answered = False
        elif ended.ending == "exited":
            self.on_exit(ended.code)
        elif ended.ending == "timeout":
            self._verdict = ("timeout", f"It did not finish in {self.request.limits.seconds:g} s.")
        stopped = ended.ending == "cancelled" and not self._halted
        ending, detail = (not stopped and self._verdict) or ("cancelled", "It was cancelled.")
        if ending in FAULTS and not (self.answered or self.text):
            self.usage = Usage(0, 0.0)  # nothing was served
            if not self.earlier:
                self.joined("")  # so there is nothing to continue
        text, usage = self.text.strip()[-MAX_TEXT:], self.spec.priced(self.usage)
        limit = self.usage_limit(detail) if ending == "provider_fault" else None
        conversation = self.conversation.handed_on()
        return Reply(ending, text, detail, conversation, usage, limit, tuple(self._quotas.values()))


def _is_reset_time(moment: float) -> bool:
    return 0 < moment < time.time() + MAX_RESET_SECONDS


def _checked(usage: Usage) -> Usage:
    """One NaN or negative number would switch off every budget of the run."""
    tokens, cost, output, cached = astuple(usage)
    counts = (0 if tokens is None else tokens, 0 if cost is None else cost, output, cached)
    if not all(type(count) in (int, float) and 0 <= count < 1e15 for count in counts):
        raise ValueError("not an amount")
    return Usage(None if tokens is None else int(tokens), cost, int(output), int(cached))


def _with_status(message: str, status: int | None) -> str:
    return f"HTTP {status}: {message}" if status and str(status) not in message else str(message)
