"""What clients can ask for. Importing a module here registers its operations."""

from foveal.server.operations import (
    admin,
    browsing,
    finding,
    learning,
    recognising,
    routes,
    surveying,
)
from foveal.server.operations.call import Call
from foveal.server.operations.registry import OPERATIONS, Lane, Operation

__all__ = [
    "OPERATIONS",
    "Call",
    "Lane",
    "Operation",
    "admin",
    "browsing",
    "finding",
    "learning",
    "recognising",
    "routes",
    "surveying",
]
