"""The `Backstory` class: opens a store, and hands out each user's `Memory`."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from typing import IO, Self, get_args

from backstory import limits
from backstory.embeddings.endpoint import EmbeddingEndpoint
from backstory.errors import InputError
from backstory.formats.results import Exported
from backstory.memory import access_request
from backstory.memory.arguments import Filters, Metadata
from backstory.memory.memory import Memory
from backstory.memory.wiring import KINDS, Wiring
from backstory.notes.llm.client import LLM, CappedLLM
from backstory.recall.engine import CACHE_BYTES, Engine
from backstory.records import Backlog, Mode, Removal, Status
from backstory.store import backups, census, encryption, jobs, migrations, scrubbing
from backstory.store.locations import open_database
from backstory.store.spaces import Record, Space
from backstory.text.redactor import Redactor
from backstory.text.tokens import Counter

_MODES = get_args(Mode)


class Backstory:
    """Many users' memories in one SQLite file or PostgreSQL database. Safe to share between threads.

    Args:
        location: A path, `":memory:"` or a `postgresql://` URL. By default, a file in the platform's data folder.
        encryption_key: Encrypts all text and everything derived from it.
        llm: A language model for background notes and summaries; see `backstory.providers`.
        background: Whether a thread does derived work. If not, that waits for `catch_up`.
        embeddings: `"english"`, `"multilingual"`, a model's repository or folder, an endpoint, or `None`.
        counter: Counts a text's tokens, in place of the built-in estimate.
        redact: `False` to store secrets too, or regular expressions to redact besides the built-in ones.
        redact_except: Regular expressions for text that is kept even though it looks like a secret.
        daily_tokens: The most that `llm` may use in a day, across the store.
        cache_bytes: The most memory for users' search indexes. Idle users are evicted first.
        spoken_rules: `False` if what users say, such as "From now on…", must never be a rule.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        encryption_key: str | bytes | None = None,
        llm: LLM | None = None,
        background: bool = True,
        embeddings: str | EmbeddingEndpoint | None = "english",
        counter: Counter | None = None,
        redact: bool | Iterable[str | re.Pattern[str]] = True,
        redact_except: Iterable[str | re.Pattern[str]] = (),
        daily_tokens: int = 200_000,
        cache_bytes: int = CACHE_BYTES,
        spoken_rules: bool = True,
    ) -> None:
        for name, value in (("llm", llm), ("counter", counter)):
            if value is not None and not callable(value):
                raise InputError(f"{name} must be a callable, not {type(value).__name__}")
        if counter and not isinstance(counter("a few words"), int):
            raise InputError("counter must return a number of tokens, such as lambda text: len(encode(text))")
        limits.checked_flag(spoken_rules, "spoken_rules")
        limits.checked_count(daily_tokens, "daily_tokens", least=0)
        engine = Engine(embeddings=embeddings, cache_bytes=limits.checked_count(cache_bytes, "cache_bytes"))
        redactor = Redactor(redact, redact_except)
        database = open_database(location)
        try:
            key = encryption.unlock(database, encryption_key)
            migrations.migrate(database, key)
        except BaseException:
            database.close()
            raise
        self._record = Record(database, key, redactor, spoken_rules)
        self._wiring = Wiring(
            self._record, engine, CappedLLM(llm, database, daily_tokens) if llm else None, counter
        )
        if background:
            self._wiring.worker.start()

    def user(
        self,
        name: str,
        *,
        space: str = "default",
        mode: Mode = "on",
        include: Iterable[Memory] = (),
        filters: Filters | None = None,
        metadata: Metadata | None = None,
    ) -> Memory:
        """One user's memory. Mode `"read"` stores nothing, and `"off"` neither stores nor recalls.

        The memories in `include` are recalled with this one, and never written to. `filters` and `metadata` join
        those of each call, and so reach whatever is given this memory, such as tools or an adapter.
        """
        limits.checked_name(name, "the user's name")
        limits.checked_name(space, "the space's name")
        if mode not in _MODES:
            raise InputError(f"the mode is {mode!r:.40}; use 'on', 'read' or 'off'")
        memory = Memory(self._wiring, self._record.space(name, space), mode, self._included(include))
        return memory if filters is None and metadata is None else memory._narrowed(filters, metadata)

    def _included(self, include: Iterable[Memory]) -> list[Space]:
        if include == ():
            return []
        others = list(include) if isinstance(include, Iterable) else [include]
        if not all(isinstance(other, Memory) and other._wiring is self._wiring for other in others):
            raise InputError("include takes memories of this same store, such as store.user('handbook')")
        if any(other._filter for other in others):
            raise InputError("an included memory cannot have filters of its own; give them to this call")
        return [other._space for other in others if other.mode != "off"]

    def users(self) -> list[str]:
        return list(dict.fromkeys(space.user for space in self._record.spaces()))

    def spaces(self, user: str) -> list[str]:
        return [space.name for space in self._record.spaces(limits.checked_name(user, "the user's name"))]

    def erase(self, user: str, *, preview: bool = False) -> Removal:
        """Remove all of a user's spaces, from the store's files too. With `preview`, only count."""
        return self._wiring.erase(self._record.spaces(limits.checked_name(user, "the user's name")), preview)

    def export(self, user: str, to: str | os.PathLike[str] | IO[str] | IO[bytes]) -> Exported:
        """Write all of a user's spaces, with their receipts, as JSON Lines to a path or a stream."""
        return access_request.export(self._record, limits.checked_name(user, "the user's name"), to)

    def status(self) -> Status:
        with self._record.database.read() as db:
            return census.status(self._record, db, None, self._wiring.daily_tokens)

    def catch_up(
        self,
        *,
        only: Collection[str] | None = None,
        retry: bool = False,
        progress: Callable[[tuple[Backlog, ...]], None] | None = None,
    ) -> tuple[Backlog, ...]:
        """Do the background work that is due, or `only` those kinds of it, and return what is left.

        With `retry`, jobs that failed are tried again now.
        """
        database = self._record.database

        def backlog() -> tuple[Backlog, ...]:
            with database.read() as db:
                return jobs.backlog(db)

        if only is not None and (isinstance(only, str) or not set(only) <= set(KINDS)):
            raise InputError(f"only is {only!r:.60}; give a list with any of {', '.join(KINDS)}")
        kinds = [kind for kind in self._wiring.handlers if only is None or kind in only]
        scrubbing.scrub(self._record)
        if retry:
            with database.write() as db:
                jobs.retry(db)
        if not self._wiring.engine.handlers.keys().isdisjoint(kinds):
            for space in self._record.spaces():
                self._wiring.engine.prepare(space)
        self._wiring.worker.catch_up(kinds, lambda: progress(backlog()) if progress else None)
        return backlog()

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write a consistent copy of the store, in use or not, to a new file. It opens with the same key."""
        backups.write(self._record.database, limits.checked_path(path))

    def change_key(self, encryption_key: str | bytes | None) -> None:
        """Encrypt the store, change its key or, with `None`, decrypt it. Other processes must then reopen it."""
        encryption.change_key(self._record, encryption_key)

    def close(self) -> None:
        """Never waits for jobs: they are stored, and carry on when the store is next open."""
        self._wiring.worker.stop()
        self._record.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Backstory({self._record.database.location!r})"
