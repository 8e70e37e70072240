"""Chooses the database for a location."""

import os

from backstory.errors import InputError
from backstory.store.database import Database
from backstory.store.sqlite import SQLite


def open_database(location: object) -> Database:
    place = os.fspath(location) if isinstance(location, str | os.PathLike) else None
    if not isinstance(place, str) or not place or "\0" in place:
        raise InputError(f"the location is {location!r:.60}; give a path, or nothing for the default one")
    scheme, separator, _ = place.partition("://")
    if separator and scheme.replace("+", "").isalnum():
        raise InputError(f"a store cannot be at a {scheme}:// URL; give a path")
    return SQLite(place)
