"""The client for asyncio: each call is `Client`'s own, awaited on a thread."""

import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from foveal_client.client import Client
from foveal_client.routes import Follower, Route

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MOST_CALLS = 32


class _Awaited:
    """A blocking object whose methods are awaited."""

    def __init__(self, blocking: Any) -> None:
        import asyncio  # here, to keep its import time off every other program

        self._blocking = blocking
        self._turns = asyncio.Semaphore(MOST_CALLS)

    async def _run(self, call: Callable[[], Result]) -> Result:
        import asyncio

        future: Future[Result] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except Exception as error:
                    future.set_exception(error)

        async with self._turns:
            # Not an executor: its threads would keep the program from exiting in mid-call.
            threading.Thread(target=work, daemon=True).start()
            return await asyncio.wrap_future(future)


def _awaitable(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call(self: _Awaited, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return await self._run(lambda: method(self._blocking, *args, **kwargs))

    return call


class AsyncRoute(_Awaited):
    add = _awaitable(Route.add)
    add_many = _awaitable(Route.add_many)


class AsyncFollower(_Awaited):
    step = _awaitable(Follower.step)


def _giving(
    kind: Callable[[Any], Result], method: Callable[Concatenate[Any, Arguments], Any]
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    """For a method whose result has blocking methods of its own, which `kind` awaits."""

    @wraps(method)
    def call(client: Client, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return kind(method(client, *args, **kwargs))

    return _awaitable(call)


class AsyncClient(_Awaited):
    """`Client`, with every method a coroutine."""

    def __init__(
        self,
        endpoint: str | None = None,
        collection: str = "default",
        timeout: float = 5.0,
        *,
        bgr: bool = False,
        key: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(Client(endpoint, collection, timeout, bgr=bgr, key=key))

    learn = _awaitable(Client.learn)
    learn_many = _awaitable(Client.learn_many)
    relabel = _awaitable(Client.relabel)
    forget = _awaitable(Client.forget)
    forget_label = _awaitable(Client.forget_label)
    sync = _awaitable(Client.sync)
    recognize = _awaitable(Client.recognize)
    recognize_many = _awaitable(Client.recognize_many)
    verify = _awaitable(Client.verify)
    scan = _awaitable(Client.scan)
    find = _awaitable(Client.find)
    status = _awaitable(Client.status)
    skipped = _awaitable(Client.skipped)
    samples = _awaitable(Client.samples)
    sample = _awaitable(Client.sample)
    image = _awaitable(Client.image)
    tree = _awaitable(Client.tree)
    node = _awaitable(Client.node)
    trace = _awaitable(Client.trace)
    evaluate = _awaitable(Client.evaluate)
    teach = _giving(AsyncRoute, Client.teach)
    route = _giving(AsyncRoute, Client.route)
    follow = _giving(AsyncFollower, Client.follow)
    routes = _awaitable(Client.routes)
    route_frames = _awaitable(Client.route_frames)
    route_image = _awaitable(Client.route_image)
    forget_route = _awaitable(Client.forget_route)
    collections = _awaitable(Client.collections)
    create_collection = _awaitable(Client.create_collection)
    drop_collection = _awaitable(Client.drop_collection)
    close = _awaitable(Client.close)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
