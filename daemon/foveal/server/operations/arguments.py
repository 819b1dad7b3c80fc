"""The kinds of argument that operations share, with their limits."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from foveal.store.records import clean_label
from foveal_client.errors import BadRequest

MAX_VALUES = 256
MAX_MAGNITUDE = 1e15

Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Extent = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Box = tuple[Extent, Extent, Extent, Extent]
Name = Annotated[str, Meta(min_length=1, max_length=255)]
Values = Annotated[dict[Name, float], Meta(max_length=MAX_VALUES)]


class Arguments(Struct, forbid_unknown_fields=True):
    """A misspelt argument would change the result unnoticed, so it is an error."""


class Image(Arguments):
    """An encoded file in a frame or, with a shape, an array."""

    frame: Annotated[int, Meta(ge=1)]
    shape: Annotated[tuple[Extent, ...], Meta(max_length=8)] | None = None
    dtype: Literal["uint8", "uint16", "float32", "float64"] = "uint8"
    bgr: bool = False
    box: Box | None = None


def label_or_none(label: str | None) -> str | None:
    return None if label is None else clean_label(label)


def finite(values: dict[str, float] | None) -> dict[str, float]:
    for name, value in (values or {}).items():
        if not abs(value) <= MAX_MAGNITUDE:
            raise BadRequest(f"the value {name!r} is {value}; it must be within ±{MAX_MAGNITUDE:g}")
    return values or {}
