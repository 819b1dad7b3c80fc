"""An operation is a function of a call and of typed arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar, get_type_hints

import msgspec

from foveal.server.operations.call import Call

Test = Callable[[Call, Any], bool]
Run = TypeVar("Run", bound=Callable[[Call, Any], Any])


class Lane(Enum):
    """Each lane has its own threads and queue, so slow work never holds up quick work."""

    LOOK = auto()
    ASK = auto()
    WRITE = auto()
    SEARCH = auto()
    WAIT = auto()


@dataclass(frozen=True)
class Operation:
    name: str
    lane: Lane
    decode: Callable[[msgspec.Raw], Any]
    run: Callable[[Call, Any], Any]
    writes: Callable[[Any], bool]
    quick: Test


OPERATIONS: dict[str, Operation] = {}


def operation(
    lane: Lane, *, quick: Test | None = None, writes: Callable[[Any], bool] | None = None
) -> Callable[[Run], Run]:
    """Register a function under its own name. Its `args` annotation validates requests."""

    def register(run: Run) -> Run:
        OPERATIONS[run.__name__] = Operation(
            run.__name__,
            lane,
            msgspec.msgpack.Decoder(get_type_hints(run)["args"]).decode,
            run,
            writes or (lambda args: lane is Lane.WRITE),
            quick or (lambda call, args: False),
        )
        return run

    return register
