"""Run one piece of logic from blocking code or from asyncio.

A *flow* is a generator. It yields each of the caller's functions that it wants called, and gets
back what that returned or raised. It may also yield a future to wait for. So a flow is written
once, and only the two runners here differ.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")
Flow = Generator[Callable[[], Any] | Future[None], Any, T]


def run_flow(flow: Flow[T]) -> T:
    try:
        call = next(flow)
        while True:
            try:
                result = call.result() if isinstance(call, Future) else call()
            except BaseException as error:
                call = flow.throw(error)
            else:
                call = flow.send(result)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


async def sleep_async(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)


async def run_flow_async(flow: Flow[T], *, uses_store: bool = True) -> T:
    """Await the caller's functions. A flow that uses a store advances on a thread between them."""
    import asyncio  # already loaded wherever this runs

    def advance(resume: Callable[[Any], Any], value: object) -> Any:
        try:
            return resume(value)
        except StopIteration as end:  # a future cannot carry this as an exception
            return end

    loop = asyncio.get_running_loop()
    resume: Callable[[Any], Any] = flow.send
    value: object = None
    while True:
        if uses_store:
            advancing = loop.run_in_executor(None, copy_context().run, advance, resume, value)
            cancelled = None
            # A thread cannot be stopped, so let it finish, however often this is cancelled.
            while not advancing.done():
                try:
                    await asyncio.wait([advancing])
                except asyncio.CancelledError as error:
                    cancelled = error
            if cancelled and (
                advancing.exception() or isinstance(advancing.result(), StopIteration)
            ):
                raise cancelled
            if cancelled:
                resume, value = flow.throw, cancelled
                continue
            call = advancing.result()
        else:
            call = advance(resume, value)
        if isinstance(call, StopIteration):
            return call.value  # type: ignore[no-any-return]
        try:
            result = asyncio.wrap_future(call) if isinstance(call, Future) else call()
            resume, value = flow.send, await result if isinstance(result, Awaitable) else result
        except BaseException as error:
            resume, value = flow.throw, error
