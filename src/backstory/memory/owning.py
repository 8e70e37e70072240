"""The calls by which a memory's owner brings data in, takes it out, deletes it and sets what is kept."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from backstory import limits, times
from backstory.errors import InputError
from backstory.formats import exporting, loading, writing
from backstory.formats.dates import DateOrder
from backstory.formats.results import Exported, ExportFormat, Loaded
from backstory.memory.handle import Handle
from backstory.records import Document, Message, Note, Removal, Settings, Status
from backstory.store import census, conversations, documents, drafts, messages, notes, removal
from backstory.times import Time


class Owning(Handle):
    def add_document(self, text: str, *, name: str) -> Document:
        """Add a document, or replace the one of that name."""
        limits.checked_text(text, "the document", limits.DOCUMENT_CHARACTERS)
        name, parts = writing.prepare_document(name, text, self._redact)
        id, at = documents.new_id(), times.now()
        if self._mode == "on":
            with self._space.write() as tx:
                writing.put_document(tx, name, parts, at, self._wiring.deleted)
                stored = documents.named(tx, name)
            assert stored is not None
            id, at = stored.id, stored.at
        return Document(id, name, "".join(part.text for part in parts), at)

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        conversation: str | None = None,
        date_order: DateOrder | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Loaded:
        """Read an archive, chat messages, another product's export or documents. Only what is new is added.

        Args:
            conversation: For messages that name none.
            date_order: How to read a date such as 03/04/2026, if the file itself does not settle it.
            progress: Called with the bytes read and the bytes in all.
        """
        self._require_on()
        return loading.load(
            self._space,
            path,
            deleted=self._wiring.deleted,
            conversation=conversation,
            date_order=date_order,
            progress=progress,
        )

    def export(self, path: str | os.PathLike[str], *, format: ExportFormat | None = None) -> Exported:
        """Write everything in this space: as an archive for `load` or, to a `.md` path, as Markdown."""
        return exporting.export(self._space, path, format=format)

    def containing(
        self,
        text: str,
        *,
        since: Time | None = None,
        until: Time | None = None,
        conversation: str | None = None,
    ) -> list[Message | Note | Document]:
        """Everything that holds `text`, in any letter case, for choosing what to forget.

        Unlike `search`, it has no near misses, and covers retired branches, ended notes and tool calls.
        """
        wanted = limits.checked_text(text, "the text", limits.QUERY_CHARACTERS, empty=True).casefold()
        start, end = times.optional(since, "since"), times.optional(until, "until")
        if conversation is not None:
            limits.checked_name(conversation, "conversation")
        with self._read() as tx:
            said = messages.listed(tx, conversation, since=start, until=end, retired=True)
            kept: list[Note | Document] = (
                [] if conversation else [*(stored.note for stored in notes.every(tx)), *documents.every(tx)]
            )
        return [
            *(
                each.message
                for each in said
                if any(wanted in part.casefold() for part in drafts.strings(each.chat))
            ),
            *(
                each
                for each in kept
                if wanted in each.text.casefold()
                and (start or each.at) <= each.at
                and (not end or each.at < end)
            ),
        ]

    def forget(self, id: str, *more: str, preview: bool = False) -> Removal:
        """Delete messages, conversations, notes or documents, with all that derives from them.

        On return their text is in none of the store's files. With `preview`, only say what would go.
        """
        ids = [limits.checked_name(each, "the id") for each in (id, *more)]
        with self._space.read() if preview else self._change() as tx:
            doomed = removal.named(tx, ids)
            removed = removal.describe(tx, doomed)
            if preview:
                return removed
            self._wiring.remove(tx, doomed)
        removal.scrub(self._space.record.database)
        return removed

    def erase(self, *, preview: bool = False) -> Removal:
        """Delete this whole space, settings included, leaving not even fingerprints."""
        if not preview:
            self._require_on()
        return self._wiring.erase([self._space], preview)

    def settings(self) -> Settings:
        with self._space.read() as tx:
            return tx.settings

    def set_capture(self, capture: bool, *, conversation: str | None = None) -> None:
        """Switch the recording of messages off or on, for the space or one conversation. This is stored."""
        if not isinstance(capture, bool):
            raise InputError(f"capture must be True or False, not {capture!r:.40}")
        with self._change(create=True) as tx:
            if conversation is None:
                tx.settings = replace(tx.settings, capture=capture)
            else:
                conversations.set_capture(tx, limits.checked_name(conversation, "conversation"), capture)

    def set_retention(self, retention: timedelta | None, *, preview: bool = False) -> Removal:
        """Forget each message this long after it was said, starting now with any that are older.

        Returns what that removed or, with `preview`, what it would.
        """
        if retention is not None and not (
            isinstance(retention, timedelta) and timedelta() < retention <= removal.LONGEST_RETENTION
        ):
            raise InputError(f"retention is {retention!r:.60}; give a timedelta of up to 100 years, or None")
        with self._space.read() if preview else self._change(create=True) as tx:
            removed = removal.count(tx, removal.expired(tx, retention))
            if preview:
                return removed
            tx.settings = replace(tx.settings, retention=retention)
            self._wiring.sweep(tx)
        removal.scrub(self._space.record.database)
        return removed

    def status(self) -> Status:
        """What this space holds, and the work that it waits for."""
        with self._space.read() as tx:
            return census.status(self._space.record, tx.db, tx.space, self._wiring.daily_tokens)
