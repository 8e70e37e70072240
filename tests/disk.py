"""What someone who has a store's files, and no passphrase, can read in them."""

import sqlite3
from collections import defaultdict
from contextlib import closing

from backstory.store import schema
from backstory.store.keys import StoreKey, Vault, stored_header
from backstory.store.sqlite import SQLiteConnection


def files(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


def on_disk(path):
    """In lower case: every byte of the files, and every body that a key in them opens."""
    found = [files(path)]
    with closing(sqlite3.connect(path)) as raw:
        db = SQLiteConnection(raw)
        for space, secret in [] if stored_header(db) else db.run("SELECT space, secret FROM spaces"):
            vault = StoreKey().vault(secret)
            for table in (table for table, key in schema.TABLES.items() if key):
                rows = db.run(f"SELECT body FROM {table} WHERE space = ? AND body IS NOT NULL", space)
                found += [vault.open(body) for (body,) in rows]
    return b"".join(found).lower()


class Sealed:
    """All that this process encrypts, so that a test can also look for deleted rows and their keys."""

    def __init__(self, monkeypatch):
        self._bodies, self._wrapped = [], defaultdict(list)
        seal, wrap = Vault.seal, StoreKey.wrap

        def sealing(vault, data):
            self._bodies.append((vault.keys[1], data, seal(vault, data)))
            return self._bodies[-1][2]

        def wrapping(key, secret):
            wrapped = wrap(key, secret)
            for each in Vault(secret, encrypted=True).keys:
                self._wrapped[each].append(wrapped[-32:])
            return wrapped

        monkeypatch.setattr(Vault, "seal", sealing)
        monkeypatch.setattr(StoreKey, "wrap", wrapping)

    def keys_in(self, data, word):
        """The keys that `word` was ever encrypted under, and that `data` has, bare or wrapped."""
        keys = {key for key, text, _ in self._bodies if word.encode() in text}
        return {key for key in keys if any(form in data for form in (key, *self._wrapped[key]))}

    def reveals(self, data, word):
        """Whether `data` has the word, or either end of a body that holds it together with that body's key."""
        keys = self.keys_in(data, word)
        bodies = (body for key, text, body in self._bodies if key in keys and word.encode() in text)
        return word.encode() in data or any(body[:16] in data or body[-16:] in data for body in bodies)
