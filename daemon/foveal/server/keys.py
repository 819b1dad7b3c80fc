"""CURVE keys for tcp: the daemon's own pair, and a file for each client that it allows."""

import json
import logging
import os
import re
import time
from pathlib import Path
from typing import Any

import zmq

from foveal_client.endpoint import Key
from foveal_client.errors import AlreadyExists, BadRequest

RELOAD_SECONDS = 1.0

log = logging.getLogger(__name__)


class Keys:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._server_file = folder / "server.json"
        self._allowed_folder = folder / "allowed"
        self._rights: dict[str, bool] = {}
        self._expiry = 0.0

    def allow(self, name: str, key_file: Path, *, read_only: bool) -> Path:
        """Write a new client's key file. Returns the file whose deletion revokes the key."""
        if not re.fullmatch(r"\w[\w.@-]{0,62}", name):
            raise BadRequest(f"{name!r} cannot name a key: use letters, digits, '_', '-' and '.'")
        entry = self._allowed_folder / f"{name}.json"
        for file in (entry, key_file):
            if file.exists():
                raise AlreadyExists(f"{file} exists already; delete it or choose another name")
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._allowed_folder.mkdir(0o700, exist_ok=True)
        if not self._server_file.exists():
            _write_private(self._server_file, _new_pair())
        key = Key(**_new_pair(), server=self.server()["public"])
        _write_private(key_file, key._asdict())
        _write_private(entry, {"public": key.public, "write": not read_only})
        return entry

    def server(self) -> dict[str, str]:
        """The daemon's `public` and `secret` key."""
        try:
            return json.loads(self._server_file.read_bytes())
        except (OSError, ValueError):
            raise BadRequest(
                f"tcp needs keys, and {self.folder} holds none that can be read; "
                "run `foveal keygen NAME` once for each client"
            ) from None

    def may_write(self, public: str) -> bool | None:
        """None if the key is not allowed at all. New and deleted files count within a second."""
        if time.monotonic() > self._expiry:
            self._rights, self._expiry = self._load(), time.monotonic() + RELOAD_SECONDS
        return self._rights.get(public)

    def callback(self, domain: str, public: bytes) -> bool:
        """Called by ZeroMQ's authenticator for each new connection."""
        self._rights = self._load()
        return public.decode() in self._rights

    def _load(self) -> dict[str, bool]:
        rights = {}
        for file in self._allowed_folder.glob("*.json"):
            try:
                entry = json.loads(file.read_bytes())
                rights[entry["public"]] = entry["write"] is True
            except (OSError, ValueError, LookupError, TypeError) as error:
                log.warning("%s allows no key: %r", file, error)
        return rights


def _new_pair() -> dict[str, str]:
    public, secret = zmq.curve_keypair()
    return {"public": public.decode(), "secret": secret.decode()}


def _write_private(file: Path, content: dict[str, Any]) -> None:
    with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        json.dump(content, stream, indent=2)
