"""Results that show their samples' pictures in Jupyter."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

from foveal_client.errors import FovealError

MOST_TILES = 24
TILE_SIDE = 128


class Tile(NamedTuple):
    id: int
    box: tuple[int, int, int, int] | None
    label: str | None
    distance: float | None


class Illustrated(ABC):
    _fetch: Callable[..., bytes] | None = None
    """The `image` method of the client that returned this result."""

    @abstractmethod
    def _tiles(self) -> list[Tile]: ...

    def __getstate__(self) -> dict[str, Any]:
        # A result may be sent to another process; its client may not.
        return {**vars(self), "_fetch": None}

    def _repr_html_(self) -> str:
        figures = "".join(map(self._figure, self._tiles()[:MOST_TILES]))
        return (
            f"<pre>{escape(str(self))}</pre>"
            f'<div style="display:flex;flex-wrap:wrap;gap:8px">{figures}</div>'
        )

    def _figure(self, tile: Tile) -> str:
        picture = ""
        if self._fetch:
            with suppress(FovealError):  # forgotten since, or a vector: the caption is enough
                data = self._fetch(tile.id, box=tile.box, longest=TILE_SIDE)
                kind = "png" if data.startswith(b"\x89PNG") else "jpeg"
                picture = f'<img alt="" src="data:image/{kind};base64,{b64encode(data).decode()}">'
        distance = "" if tile.distance is None else f" · {tile.distance:.3g}"
        caption = escape(f"#{tile.id} {tile.label or ''}{distance}")
        return f'<figure style="margin:0">{picture}<figcaption>{caption}</figcaption></figure>'
