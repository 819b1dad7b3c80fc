"""Every error that foveal reports. A class's `code` is its name on the wire."""

from collections.abc import Sequence
from typing import Any


class FovealError(Exception):
    """The base of all errors; raised as itself for a fault inside the daemon."""

    code = "internal"
    done: Sequence[Any] = ()
    """From a call on many images: the results for those that were done before the error."""


class BadRequest(FovealError, ValueError):
    """An argument is missing, malformed or out of range."""

    code = "bad_request"


class BadImage(BadRequest):
    """The image cannot be read."""

    code = "bad_image"


class TooLarge(BadRequest):
    """The request is past a stated limit."""

    code = "too_large"


class NotFound(FovealError, LookupError):
    """No such collection, sample, label, node or route."""

    code = "not_found"


class AlreadyExists(FovealError):
    """A collection or route has that name already."""

    code = "already_exists"


class Denied(FovealError):
    """The daemon does not accept this key, or not for writing."""

    code = "denied"


class Busy(FovealError):
    """The daemon is overloaded. Nothing was done; try again."""

    code = "busy"


class Timeout(FovealError, TimeoutError):
    """The deadline passed. A write may or may not have been applied."""

    code = "timeout"


class Unavailable(FovealError):
    """The daemon, or a part that the answer needs, cannot be reached."""

    code = "unavailable"


class Offline(Unavailable):
    """The watched folder, or a part of it, cannot be read."""

    code = "offline"


class Starting(Unavailable):
    """The daemon is not ready yet. Nothing was done, and calls wait for it while they may."""

    code = "starting"


class DiskFull(FovealError):
    """The write was refused for lack of space. Nothing was changed."""

    code = "disk_full"


class BadStore(FovealError):
    """The state directory is in use, damaged, another folder's or a newer release's."""

    code = "bad_store"


def named(code: str, message: str) -> FovealError:
    """The error that a reply's code stands for. A code from a newer daemon gives the base."""
    kinds = [FovealError]
    for kind in kinds:
        if kind.code == code:
            return kind(message)
        kinds += kind.__subclasses__()
    return FovealError(message)
