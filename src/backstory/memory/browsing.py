"""The calls of a `Memory` that show its record, and rewind it."""

from backstory import limits, times
from backstory.errors import NotFoundError
from backstory.memory.handle import Handle
from backstory.records import Conversation, Document, Json, Message, Note, Receipt
from backstory.store import branches, census, conversations, documents, messages, notes
from backstory.store import receipts as stored_receipts
from backstory.store.paging import Page
from backstory.times import Time
from backstory.window import receipts


class Browsing(Handle):
    def history(self, conversation: str) -> list[Json]:
        """The live branch as message dicts, ready to send. Empty if there is no such conversation."""
        with self._read() as tx:
            found = messages.listed(tx, limits.checked_name(conversation, "conversation"))
        return [stored.chat for stored in found]

    def messages(
        self,
        conversation: str | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        retired: bool = False,
        limit: int | None = None,
        after: str | None = None,
        reverse: bool = False,
    ) -> list[Message]:
        """Messages in the order recorded. With `retired`, also those that an edit or a rewind set aside.

        For the next page, give the id of the last message as `after`.
        """
        name = None if conversation is None else limits.checked_name(conversation, "conversation")
        start, end = times.optional(since, "since"), times.optional(until, "until")
        with self._read() as tx:
            found = messages.listed(
                tx, name, _page(limit, after, reverse), since=start, until=end, retired=retired
            )
        return [stored.message for stored in found]

    def conversation(self, conversation: str) -> Conversation:
        with self._read() as tx:
            tree = conversations.find(tx, limits.checked_name(conversation, "conversation"))
            for found in conversations.describe(tx, [tree.seq] if tree else []):
                return found
        raise NotFoundError(
            f"this memory has no conversation {conversation!r:.80}; conversations() lists them"
        )

    def conversations(self, *, limit: int | None = None, offset: int = 0) -> list[Conversation]:
        """The most recently written to first."""
        limits.checked_count(offset, "offset", least=0)
        limits.checked_count(0 if limit is None else limit, "limit", least=0)
        with self._read() as tx:
            return conversations.summaries(tx, limit=limit, offset=offset)

    def conversation_of(self, response_id: str) -> str | None:
        """The conversation in which the provider's response with this id was recorded, if it was."""
        with self._read() as tx:
            row = stored_receipts.of_reply(tx, limits.checked_name(response_id, "the response's id"))
            return (
                (conversations.fetch(tx, [row.conversation])[row.conversation].name or None) if row else None
            )

    def documents(self) -> list[Document]:
        with self._read() as tx:
            return documents.every(tx)

    def receipts(
        self, conversation: str, *, limit: int | None = None, after: str | None = None, reverse: bool = False
    ) -> list[Receipt]:
        """The figures of a conversation's windows, in order. `get` gives one with its request and recall."""
        with self._read() as tx:
            tree = conversations.find(tx, limits.checked_name(conversation, "conversation"))
            rows = stored_receipts.of_conversation(tx, tree.seq, _page(limit, after, reverse)) if tree else []
        return [receipts.outline(row, conversation) for row in rows]

    def get(self, id: str) -> Message | Note | Document | Receipt:
        """The thing with this id, here or in an included memory."""
        known = limits.checked_id(id)
        for space in self._recallable:
            with space.read() as tx:
                if message := messages.get(tx, known):
                    return message.message
                if note := notes.get(tx, known):
                    return note.note
                if document := documents.get(tx, known):
                    return document
                if space is self._space and (row := stored_receipts.get(tx, known)):
                    return receipts.load(tx, row)
        raise NotFoundError(f"this memory has no message, note, document or receipt {id!r:.80}")

    def _drawn_on(self) -> list[tuple[str, str]]:
        """The user and space of each included memory that a receipt here quotes."""
        with self._read() as tx:
            return [(space.user, space.name) for space in census.drawn_on(self._space.record, tx)]

    def rewind(self, id: str, *, keep: bool = True) -> int:
        """Go back to a message, or with `keep=False` to just before it. Returns how many messages that retired.

        They are kept, but no longer recalled. Rewinding to one of them brings its branch back.
        """
        with self._change() as tx:
            stored = messages.get(tx, limits.checked_id(id))
            if stored is None:
                raise NotFoundError(f"this memory has no message {id!r:.80}; messages() lists their ids")
            [node] = branches.fetch(tx, [stored.seq])
            return branches.switch(
                tx, node.conversation, node.seq if keep and node.depth is not None else node.parent
            )


def _page(limit: int | None, after: str | None, reverse: bool) -> Page:
    size = None if limit is None else limits.checked_count(limit, "limit", least=0)
    return Page(size, None if after is None else limits.checked_id(after), bool(reverse))
