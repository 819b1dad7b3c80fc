"""The daemon's settings, from flags or from a TOML file."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
import xxhash

from foveal.collection.settings import CollectionSettings
from foveal_client.errors import BadRequest


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    state: str | None = None
    endpoint: str | None = None
    keys: str | None = None
    collections: dict[str, CollectionSettings] = {}


def default_state(folder: str | None = None) -> Path:
    """Each folder has a state directory of its own."""
    if folder is None:
        return platformdirs.user_data_path("foveal") / "default"
    real = Path(folder).resolve()
    name = f"{real.name:.40}-{xxhash.xxh32_hexdigest(bytes(real))}"
    return platformdirs.user_data_path("foveal") / name


def default_keys() -> Path:
    return platformdirs.user_config_path("foveal") / "keys"


def validated(kind: Any, table: dict[str, Any], where: str) -> Any:
    """Settings from a table whose keys may be in any case, with '-' for '_'."""
    known, spelled = kind.__struct_fields__, {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name not in known:
            raise BadRequest(f"{where}: unknown key {key!r}; {_suggest(name, known)}")
        if name in spelled:
            raise BadRequest(f"{where}: {name!r} is set twice")
        spelled[name] = value
    if isinstance(tables := spelled.get("collections"), dict):
        spelled["collections"] = {
            name: _collection(name, inner, where) for name, inner in tables.items()
        }
    try:
        return msgspec.convert(spelled, kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(f"{where}: {str(error).replace('`$.', '`')}") from None


def _collection(name: str, table: Any, where: str) -> CollectionSettings:
    if not isinstance(table, dict):
        raise BadRequest(f"{where}: {name!r} belongs under a heading such as [collections.default]")
    return validated(CollectionSettings, table, f"{where}, [collections.{name}]")


def _suggest(name: str, known: tuple[str, ...]) -> str:
    if name in CollectionSettings.__struct_fields__:
        return "it belongs under a heading such as [collections.default]"
    if name in Settings.__struct_fields__:
        return "it belongs at the top, above the first heading"
    close = difflib.get_close_matches(name, known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"


def from_flags(flags: dict[str, Any], config: Settings | None = None) -> Settings:
    """Flags over a config file, if there is one. A collection's flags go to `default`."""
    own = {name: value for name, value in flags.items() if name in Settings.__struct_fields__}
    rest = {name: value for name, value in flags.items() if name not in own}
    base = config or Settings(state=str(default_state(flags.get("folder"))))
    collections = dict(base.collections)
    if rest and collections and "default" not in collections and "folder" not in rest:
        raise BadRequest(
            f"--{next(iter(rest))} is for the collection `default`, which the config file "
            "does not have; set it in the file instead"
        )
    if rest or not collections:
        table = msgspec.structs.asdict(collections.get("default", CollectionSettings()))
        collections["default"] = validated(CollectionSettings, table | rest, "the flags")
    return msgspec.structs.replace(base, collections=collections, **own)


def read(file: Path) -> Settings:
    """A config file. Its relative paths start from its own folder."""
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise BadRequest(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadRequest(f"{file} is not UTF-8, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise BadRequest(
            f"{file}: {error}. In TOML, text is in quotes, decimals have a point, "
            "and comments start with #"
        ) from None
    if not table:  # or a file that was saved badly would serve an empty collection instead
        raise BadRequest(f"{file} sets nothing; start it with [collections.default]")
    settings: Settings = validated(Settings, table, str(file))

    def located(path: str | None) -> str | None:
        return path and os.path.join(file.absolute().parent, os.path.expanduser(path))

    return Settings(
        state=located(settings.state),
        endpoint=settings.endpoint,
        keys=located(settings.keys),
        collections={
            name: msgspec.structs.replace(collection, folder=located(collection.folder))
            for name, collection in settings.collections.items()
        },
    )
