"""numba's `njit`, with a cache that cannot go stale or keep the daemon from starting."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import xxhash
from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGES = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from (foveal\.[\w.]+) import", re.MULTILINE)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, to run without the GIL and to divide by zero as numpy does."""

    def decorate(function: Function) -> Function:
        compiled = njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # no folder is writable, so each start compiles
            compiled._cache = _Cache(function)
        return compiled

    return decorate


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches one file, but compiles in the kernels and constants that it imports.
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # numba never syncs, so a power cut can leave its files empty
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError, EOFError):  # a full disk
            super().save_overload(signature, result)


@cache
def _stamp(file: Path) -> bytes:
    """A digest of a module and of all that it imports from foveal."""
    sources: dict[Path, bytes] = {}
    waiting = {file}
    while waiting:
        path = waiting.pop()
        sources[path] = path.read_bytes()
        for name in _IMPORT.findall(sources[path]):
            module = _PACKAGES.joinpath(*name.decode().split("."))
            waiting.update(module.glob("*.py") if module.is_dir() else [module.with_suffix(".py")])
        waiting -= sources.keys()
    return xxhash.xxh3_128_digest(b"".join(sources[path] for path in sorted(sources)))
