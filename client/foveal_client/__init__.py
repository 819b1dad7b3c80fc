"""The client of the foveal image daemon."""

from foveal_client.async_client import AsyncClient
from foveal_client.client import Client
from foveal_client.errors import (
    AlreadyExists,
    BadImage,
    BadRequest,
    BadStore,
    Busy,
    Denied,
    DiskFull,
    FovealError,
    NotFound,
    Offline,
    Starting,
    Timeout,
    TooLarge,
    Unavailable,
)

__version__ = "0.1.0"

__all__ = [
    "AlreadyExists",
    "AsyncClient",
    "BadImage",
    "BadRequest",
    "BadStore",
    "Busy",
    "Client",
    "Denied",
    "DiskFull",
    "FovealError",
    "NotFound",
    "Offline",
    "Starting",
    "Timeout",
    "TooLarge",
    "Unavailable",
]
