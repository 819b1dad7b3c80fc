"""What a collection remembers of its settings, so that a slip of the hand cannot empty it."""

import json
import os

import msgspec

from foveal.collection.settings import CollectionSettings
from foveal.store.catalogue import Catalogue
from foveal_client.errors import BadRequest, BadStore


def remembered(stored: str) -> CollectionSettings:
    return msgspec.convert(json.loads(stored), CollectionSettings)


def bind(
    name: str, catalogue: Catalogue, settings: CollectionSettings, moved: bool
) -> CollectionSettings:
    """Check new settings against the last ones, and store them. The folder need not be repeated."""
    stored = catalogue.fact("settings")
    last = remembered(stored) if stored else settings
    folder = os.path.realpath(settings.folder) if settings.folder else last.folder
    # Once it has been served, a missing folder is merely offline.
    if folder and (not stored or folder != last.folder) and not os.path.isdir(folder):
        raise BadRequest(f"there is no folder {folder}; create it, or check its name")
    if stored and last.folder not in (None, folder) and not moved:
        raise BadStore(
            f"the collection {name} in this state mirrors {last.folder}, not {folder}. "
            "If that folder has moved, add --moved; otherwise choose another --state"
        )
    if (last.features == "vectors") != (settings.features == "vectors") and catalogue.page(1):
        raise BadStore(
            f"the collection {name} was learned with `--features {last.features}`, and images "
            "and vectors do not mix. Serve it as before, or choose another --state"
        )
    if settings.features != "vectors":
        settings = msgspec.structs.replace(settings, folder=folder)
    # The standard encoder, since a folder's name need not be UTF-8.
    catalogue.set_fact("settings", json.dumps(msgspec.structs.asdict(settings)))
    return settings
