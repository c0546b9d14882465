"""Calls that may never return, such as one to a host that was cut off."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Value = TypeVar("Value")


def in_background(function: Callable[..., Value], *arguments: object) -> Future[Value]:
    """Use a daemon thread, since the process would wait at exit for one of a ThreadPoolExecutor."""
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
