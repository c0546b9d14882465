"""Standard input and output for the MCP SDK.

Left to itself it hands every read and write to a thread, which costs more than most tools do.
"""

import asyncio
import os
import selectors
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ObjectSendStream
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.shared.message import SessionMessage

from cli.relay import MAX_LINE_BYTES
from hive.errors import Refusal


class _Input(ByteReceiveStream):
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    async def receive(self, max_bytes: int = 1 << 16) -> bytes:
        await anyio.wait_readable(self.descriptor)
        if data := os.read(self.descriptor, max_bytes):
            return data
        raise anyio.EndOfStream

    async def aclose(self) -> None:
        """`wire` closes the descriptor."""


class Requests(anyio.AsyncFile[str]):
    is_overrun = False

    async def __aiter__(self) -> AsyncIterator[str]:
        stream = BufferedByteReceiveStream(_Input(self.wrapped.fileno()))
        try:
            while True:
                yield (await stream.receive_until(b"\n", MAX_LINE_BYTES)).decode(errors="replace")
        except anyio.IncompleteRead:
            if stream.buffer:
                yield stream.buffer.decode(errors="replace")
        except anyio.DelimiterNotFound:
            self.is_overrun = True


class Replies(anyio.AsyncFile[str]):
    async def write(self, text: Any) -> int:
        return self.wrapped.write(text)

    async def flush(self) -> None:
        self.wrapped.flush()


class ReplyStream(ObjectSendStream[SessionMessage]):
    """Writes a reply at once. The SDK's own stream passes it through a queue to another task."""

    def __init__(self, replies: Replies) -> None:
        self._file = replies.wrapped

    async def send(self, item: SessionMessage) -> None:
        try:
            self._file.write(item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n")
            self._file.flush()
        except BrokenPipeError as error:
            raise anyio.BrokenResourceError from error

    async def aclose(self) -> None:
        """`wire` closes the file."""


@contextmanager
def wire() -> Iterator[tuple[Requests, Replies]]:
    """Take both streams, so that neither a stray print nor a child process can break the protocol."""
    with (
        open(os.dup(0), encoding="utf-8") as incoming,
        open(os.dup(1), "w", encoding="utf-8", newline="\n") as outgoing,
        open(os.devnull, "rb") as nothing,
    ):
        os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        requests = Requests(incoming)
        yield requests, Replies(outgoing)
    if requests.is_overrun:
        step = "Send less, and start the server again."
        raise Refusal("too_large", f"A request was longer than {MAX_LINE_BYTES:,} bytes. {step}")


def new_loop() -> asyncio.AbstractEventLoop:
    """`select` can wait on any kind of standard input. The default on Linux refuses a file."""
    return asyncio.SelectorEventLoop(selectors.SelectSelector())
