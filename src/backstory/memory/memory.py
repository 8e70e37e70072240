"""`Memory`: the calls on one user's space. Each checks its arguments and hands the work to a layer below."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from backstory import limits, times
from backstory.chat import annotations, dialects, history, marks, parser, replies, threads
from backstory.errors import InputError, NotFoundError
from backstory.formats import exporter, writer
from backstory.formats.results import Exported, ExportFormat, Loaded
from backstory.formats.timestamps import DateOrder
from backstory.memory import arguments, lookup
from backstory.memory.arguments import Filters, Messages, Metadata
from backstory.memory.tools import Tools
from backstory.memory.wiring import Wiring
from backstory.metadata import values
from backstory.metadata.filters import Filter, both, matches
from backstory.metadata.filters import parse as parse_filters
from backstory.notes import briefs, edits, lessons, links, review
from backstory.notes import profile as standing_profile
from backstory.notes.rules import personal, rulebook
from backstory.recall.engine import Fact, Query, Withheld
from backstory.records import (
    About,
    Brief,
    Concern,
    Conversation,
    DialectName,
    Document,
    Hit,
    Json,
    Kind,
    Message,
    Mode,
    Note,
    Origin,
    Recall,
    Receipt,
    Removal,
    Settings,
    Status,
)
from backstory.store import (
    branches,
    census,
    conversations,
    dismissals,
    documents,
    notes,
    relabel,
    removal,
    scrubbing,
    selection,
    sources,
    withdrawals,
)
from backstory.store import messages as stored_messages
from backstory.store import receipts as stored_receipts
from backstory.store.spaces import Space, Transaction
from backstory.text import tokens
from backstory.times import Time
from backstory.window import builder, recorder, snapshots, unseen
from backstory.window.context import Context
from backstory.window.request import WindowRequest
from backstory.window.stretch import Stretch

_MOST_LINKED = 500


class Memory:
    """One space of one user. Get it from `Backstory.user`; it is cheap to make and safe to share."""

    _stretch: Stretch | None = None
    _parameters: Callable[[int], Json] | None = None

    def __init__(
        self,
        wiring: Wiring,
        space: Space,
        mode: Mode,
        included: Sequence[Space],
        filter: Filter | None = None,
        metadata: Json | None = None,
    ) -> None:
        self._wiring = wiring
        others = tuple(other for other in dict.fromkeys(included) if other != space)
        self._space = space if others == space.includes else replace(space, includes=others)
        self._mode = mode
        self._spaces = [self._space, *others]
        self._filter, self._metadata = filter, metadata or {}
        self._redact = space.record.redact
        self._count = wiring.builder.counter or tokens.count

    @property
    def user(self) -> str:
        return self._space.user

    @property
    def space(self) -> str:
        return self._space.name

    @property
    def mode(self) -> Mode:
        return self._mode

    # Requests and recall

    def context(
        self,
        messages: Messages,
        *,
        budget: int,
        conversation: str | None = None,
        dialect: DialectName = "openai",
        system: str | Sequence[Any] | None = None,
        tools: Sequence[Any] | None = None,
        now: Time | None = None,
        recall: int | None = None,
        profile: int | None = None,
        gate: bool = True,
        trim: bool = True,
        thread: bool = False,
        filters: Filters | None = None,
        metadata: Metadata | None = None,
    ) -> Context:
        """Store what is new in `messages`, and build the request that the model should get.

        Args:
            messages: The history as the application has it, ending with the new message.
            budget: The most tokens for the whole input, with tools and attachments, and without the reply.
            conversation: The chat's id. Without one, the chat is recognised by its messages.
            recall: The most tokens to recall for this turn. By default, a share of the budget.
            profile: The most tokens for the standing profile; 0 for none. By default, 5% of the budget,
                up to 500, or none if `recall` is 0.
            gate: `False` to recall even for a message that seems to need nothing.
            trim: `False` if the provider holds the earlier turns. Nothing is then cut, even past the budget.
            thread: `True` if `messages` has only what is new. The conversation's stored messages are put before it.
            filters: Only what has such metadata is added from the store. Rules always are.
            metadata: For the messages that this call stores, and for the reply.

        Raises:
            BudgetError: If the system prompt, tools, rules and new message alone do not fit.
        """
        given, shared = parser.listed(messages), self._metadata_with(metadata)
        if limits.checked_flag(thread, "thread"):
            given = self._thread(conversation, given, system)
        parse = partial(self._wiring.builder.parses.read, self._space)
        request = WindowRequest(
            spaces=self._spaces,
            mode=self._mode,
            budget=limits.checked_count(budget, "budget"),
            recall=arguments.optional_count(recall, "recall"),
            profile=arguments.optional_count(profile, "profile"),
            gate=bool(gate),
            conversation=arguments.optional_name(conversation, "conversation"),
            now=arguments.time_or_now(now, "now"),
            live=now is None,
            trim=trim,
            history=history.read(
                given,
                dialects.named(dialect),
                system,
                tools,
                self._redact,
                parse,
                whole=trim,
                metadata=shared,
            ),
            added=self._wiring.builder.reads.added_to(given),
            metadata=shared,
            filter=self._filter_with(filters),
            thread=thread,
            stretch=self._stretch,
            parameters=self._parameters,
        )
        return builder.build(self._wiring.builder, request)

    def record(self, receipt: str, reply: object) -> list[Message]:
        """`Context.record`, by the id of the context's receipt, for when the reply arrives in another process.

        Returns nothing if the request itself was not recorded.
        """
        id, answer = limits.checked_id(receipt), replies.read(reply)
        return (self._mode == "on" and recorder.record(self._space, id, answer, times.now())) or []

    def add(
        self,
        messages: Messages,
        *,
        conversation: str,
        at: Time | None = None,
        metadata: Metadata | None = None,
    ) -> list[Message]:
        """Append a string or chat messages, all or none. A message's `id` makes adding it again harmless.

        Each gets `metadata`, and over that its own `"metadata"`.
        """
        limits.checked_name(conversation, "conversation")
        said = arguments.time_or_now(at, "at")
        shared = self._metadata_with(metadata)
        bare, annotated = annotations.split(parser.listed(messages), self._redact, strict=True)
        new = annotations.applied(parser.read_all(bare, self._redact), annotated, shared)
        if self._mode != "on" or not new:
            return stored_messages.unrecorded(new, conversation, said)
        with self._space.write() as tx:
            return stored_messages.add(tx, conversation, new, said)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        now: Time | None = None,
        since: Time | None = None,
        until: Time | None = None,
        conversation: str | None = None,
        kind: Kind | None = None,
        explain: bool = False,
        filters: Filters | None = None,
        speaker: str | None = None,
    ) -> list[Hit]:
        """The best passages first. `explain` fills `Hit.signals`.

        `since` is inclusive and `until` is not. A date with no time is the speaker's own, as a hit shows it.
        """
        asked = arguments.query(
            query,
            now=now,
            since=since,
            until=until,
            conversation=conversation,
            kind=kind,
            filter=self._filter_with(filters),
            speaker=speaker,
            explain=explain,
        )
        return self._wiring.engine.search(
            self._recallable, asked, limits.checked_count(limit, "limit", least=0)
        )

    def recall(
        self,
        query: str,
        *,
        budget: int = 1000,
        now: Time | None = None,
        since: Time | None = None,
        until: Time | None = None,
        conversation: str | None = None,
        kind: Kind | None = None,
        filters: Filters | None = None,
        speaker: str | None = None,
    ) -> Recall:
        """Dated, attributed quotes for a prompt, filling but never passing `budget` tokens."""
        asked = arguments.query(
            query,
            now=now,
            since=since,
            until=until,
            conversation=conversation,
            kind=kind,
            filter=self._filter_with(filters),
            speaker=speaker,
        )
        limits.checked_count(budget, "budget", least=0)
        return self._wiring.engine.recall(self._recallable, asked, budget=budget, count=self._count).recall

    def tools(self, dialect: DialectName = "openai", *, budget: int = 1000) -> Tools:
        """Tools with which a model manages its own memory. No result is longer than `budget` tokens."""
        return Tools(self, dialects.named(dialect), limits.checked_count(budget, "budget", least=200))

    # The record

    def history(self, conversation: str) -> list[Json]:
        """The live branch as message dicts, ready to send. Empty if there is no such conversation."""
        return self._wiring.builder.reads.note([row.chat for row in self._stored(conversation)])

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
        filters: Filters | None = None,
        speaker: str | None = None,
    ) -> list[Message]:
        """Messages in the order recorded. With `retired`, also those that an edit or a rewind set aside.

        For the next page, give the id of the last message as `after`.
        """
        name = arguments.optional_name(conversation, "conversation")
        start, end = times.optional(since, "since"), times.optional(until, "until")
        with self._read() as tx:
            found = stored_messages.listed(
                tx,
                name,
                arguments.page(limit, after, reverse),
                since=start,
                until=end,
                retired=retired,
                filter=self._filter_with(filters),
                speaker=arguments.optional_name(speaker, "speaker"),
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

    def conversations(
        self, *, limit: int | None = None, offset: int = 0, filters: Filters | None = None
    ) -> list[Conversation]:
        """The most recently written to first. With `filters`, those that have a matching message."""
        limits.checked_count(offset, "offset", least=0)
        arguments.optional_count(limit, "limit")
        with self._read() as tx:
            return conversations.summaries(tx, limit=limit, offset=offset, filter=self._filter_with(filters))

    def conversation_of(self, response_id: str) -> str | None:
        """The conversation in which the provider's response with this id was recorded, if it was."""
        with self._read() as tx:
            row = stored_receipts.of_reply(tx, limits.checked_name(response_id, "the response's id"))
            if row is None:
                return None
            return conversations.fetch(tx, [row.conversation])[row.conversation].name or None

    def documents(self, *, filters: Filters | None = None) -> list[Document]:
        with self._read() as tx:
            return documents.every(tx, self._filter_with(filters))

    def receipts(
        self, conversation: str, *, limit: int | None = None, after: str | None = None, reverse: bool = False
    ) -> list[Receipt]:
        """The figures of a conversation's windows, in order. `get` gives one with its request and recall."""
        with self._read() as tx:
            tree = conversations.find(tx, limits.checked_name(conversation, "conversation"))
            rows = (
                stored_receipts.of_conversation(tx, tree.seq, arguments.page(limit, after, reverse))
                if tree
                else []
            )
        return [snapshots.outline(row, conversation) for row in rows]

    def get(self, id: str) -> Message | Note | Document | Receipt:
        """The thing with this id, here or in an included memory."""
        return lookup.get(self._recallable, id)

    def set_metadata(self, id: str, metadata: Metadata) -> Message | Note | Document:
        """Replace the metadata of a message, a note or a document, which may also be given by its name."""
        checked = values.checked(metadata, self._redact)
        with self._change() as tx:
            return relabel.replace(tx, limits.checked_name(id, "the id"), checked)

    def rewind(self, id: str, *, keep: bool = True) -> int:
        """Go back to a message, or with `keep=False` to just before it. Returns how many messages that retired.

        They are kept, but no longer recalled or sent, even by forks. Rewinding to one of them brings its branch back.
        """
        with self._change() as tx:
            return withdrawals.rewind(tx, id, keep=keep)

    # Notes, rules, names and briefs

    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        pin: bool = False,
        at: Time | None = None,
        expires: Time | None = None,
        origin: Origin = "user",
        metadata: Metadata | None = None,
    ) -> Note:
        """Keep a note. Of notes with one `key`, the later `at` ends the earlier. A pinned note is a rule."""
        return self._keep(
            edits.draft(
                text,
                self._redact,
                origin=origin,
                key=key,
                pin=pin,
                at=at,
                expires=expires,
                metadata=self._metadata_with(metadata),
            )
        )

    def notes(
        self, *, as_of: Time | None = None, ended: bool = False, filters: Filters | None = None
    ) -> list[Note]:
        """The notes that hold now or held then, earliest first. With `ended`, all that there have been."""
        moment = arguments.time_or_now(as_of, "as_of")
        filter = self._filter_with(filters)
        with self._read() as tx:
            found = [stored.note for stored in notes.live(tx) if ended or stored.note.holds(moment)]
        return [note for note in found if matches(filter, note.metadata)]

    def revise(self, id: str, text: str, *, origin: Origin = "user") -> Note:
        """End a note and return its replacement. One cannot be revised by a less trusted origin."""
        new = edits.draft(text, self._redact, origin=origin)
        with self._change() as tx:
            return edits.revise(tx, limits.checked_id(id), new)

    def end(self, id: str, *, at: Time | None = None) -> Note:
        """Stop a note or a rule from holding. It stays in the history, and `resume` undoes this."""
        moment = arguments.time_or_now(at, "at")
        with self._change() as tx:
            return edits.end(tx, limits.checked_id(id), moment)

    def resume(self, id: str) -> Note:
        with self._change() as tx:
            return edits.end(tx, limits.checked_id(id), None)

    def pin(self, id: str, pinned: bool = True) -> Note:
        """Make a note a rule, or a rule a plain note."""
        with self._change() as tx:
            return edits.pin(tx, limits.checked_id(id), pinned)

    def confirm(self, id: str) -> Note:
        """Vouch for a note, which takes it out of `review` and out of a model's reach."""
        with self._change() as tx:
            return edits.confirm(tx, limits.checked_id(id))

    def review(self, *, now: Time | None = None) -> list[Concern]:
        """What is withheld, to `forget` or `restore`; then notes that conflict, are unverified or are stale."""
        moment = arguments.time_or_now(now, "now")
        requests = self._requests_to_forget()
        with self._read() as tx:
            waiting = review.withheld(tx, requests)
        return waiting + review.concerns(self.notes(as_of=moment), moment)

    def restore(self, id: str) -> None:
        """Decline a request to forget, by the id of its message, so that what it withholds is recalled again."""
        self._require_on()
        declined = review.dismissals_for(self._wiring.engine.withheld(self._space), id)
        with self._change() as tx:
            for dismissal in declined:
                dismissals.add(tx, dismissal)

    def learn(self, task: str, lesson: str, *, worked: bool, origin: Origin = "application") -> Note:
        """Record what worked or failed at a task. It is a note, so `context` recalls it too."""
        text = lessons.text(task, lesson, worked=worked)
        return self._keep(
            edits.draft(text, self._redact, origin=origin, kind="lesson", metadata=self._metadata)
        )

    def lessons(self, task: str, *, limit: int = 5) -> list[Note]:
        """The lessons from tasks like this one, most alike first."""
        text = limits.checked_text(task, "the task", limits.QUERY_CHARACTERS)
        query = Query(text, times.now(), kind="note", filter=self._filter)
        found = lessons.find(self._wiring.engine, self._recallable, query, self._count)
        return found[: limits.checked_count(limit, "limit", least=0)]

    def names(self, *, limit: int = 50) -> dict[str, int]:
        """The people, places and things that the user names most, with how often."""
        with self._read() as tx:
            return links.most_mentioned(
                self._wiring.links.of(tx), limits.checked_count(limit, "limit", least=0)
            )

    def links(self, *, limit: int = 40) -> dict[tuple[str, str], int]:
        """For each two of `names(limit=limit)` that come up together, how often they do."""
        limits.within(limits.checked_count(limit, "limit", least=0), _MOST_LINKED, "the graph", "names")
        with self._read() as tx:
            return links.pairs(self._wiring.links.of(tx), limit)

    def about(self, name: str, *, limit: int = 50) -> About:
        """A name's latest mentions in time order, and the names that come up with it."""
        name = " ".join(limits.checked_name(name, "the name").split())
        limits.checked_count(limit, "limit")
        # The index finds a name that was typed without capitals, or in a script that has none.
        holders = [seq for space in self._recallable[:1] for seq in self._wiring.engine.holders(space, name)]
        with self._read() as tx:
            return links.about(tx, self._wiring.links.of(tx), name, holders, limit)

    def brief(self, conversation: str, *, budget: int = 400) -> Brief:
        """A conversation's rules, decisions, constraints and open tasks, to check and start a fresh chat from."""
        limits.checked_name(conversation, "conversation")
        limits.checked_count(budget, "budget")
        withheld = self._withheld_ids()
        with self._read() as tx:
            return briefs.brief(tx, conversation, times.now(), budget, self._count, withheld)

    def profile(self, *, budget: int = 400) -> Brief:
        """The user's rules, and the standing profile that `context` sends: their facts and notes that matter most."""
        limits.checked_count(budget, "budget")
        return standing_profile.as_brief(self._rules(None)[::-1], self._facts(), budget, self._count)

    def hide(self, id: str, hidden: bool = True, *, quote: str | None = None) -> None:
        """Keep a message or a note out of the profile, or only the line `quote` of it. It can still be recalled."""
        if quote is not None:
            limits.checked_text(quote, "the quote", limits.MESSAGE_CHARACTERS)
        with self._change() as tx:
            standing_profile.hide(tx, limits.checked_id(id), quote, bool(hidden))

    # Import, export, deletion and settings

    def add_document(self, text: str, *, name: str, metadata: Metadata | None = None) -> Document:
        """Add a document, or replace the one of that name, whose metadata stays unless some is given."""
        labels = None if metadata is None and not self._metadata else self._metadata_with(metadata)
        limits.checked_text(text, "the document", limits.DOCUMENT_CHARACTERS)
        name, parts = writer.prepare_document(name, text, self._redact)
        id, at = documents.new_id(), times.now()
        if self._mode == "on":
            with self._space.write() as tx:
                writer.put_document(tx, name, parts, at, self._wiring.deleted, labels=labels)
                stored = documents.named(tx, name)
            assert stored is not None
            id, at, labels = stored.id, stored.at, stored.metadata
        return Document(id, name, "".join(part.text for part in parts), at, labels or {})

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        conversation: str | None = None,
        date_order: DateOrder | None = None,
        me: str | Iterable[str] = (),
        rules: bool = True,
        metadata: Metadata | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Loaded:
        """Read an archive, chat messages, another product's export or documents. Only what is new is added.

        Args:
            conversation: For messages that name none.
            date_order: How to read a date such as 03/04/2026, if the file itself does not settle it.
            me: The user's name or names in chats between people, where the file does not show whose it is.
            rules: Whether instructions in the chats become rules, and an archive brings its own.
            metadata: For all that it adds.
            progress: Called with the bytes read and the bytes in all.
        """
        self._require_on()
        from backstory.formats import importer  # A cold hook would wait for every reader.

        return importer.load(
            self._space,
            path,
            deleted=self._wiring.deleted,
            conversation=conversation,
            date_order=date_order,
            me=me,
            rules=rules,
            metadata=self._metadata_with(metadata),
            progress=progress,
        )

    def export(self, path: str | os.PathLike[str], *, format: ExportFormat | None = None) -> Exported:
        """Write everything in this space: as an archive for `load` or, to a `.md` path, as Markdown."""
        self._require_whole("export")
        return exporter.export(self._space, path, format=format)

    def containing(
        self,
        text: str,
        *,
        since: Time | None = None,
        until: Time | None = None,
        conversation: str | None = None,
        filters: Filters | None = None,
    ) -> list[Message | Note | Document]:
        """Everything that holds `text`, in any letter case, for choosing what to forget.

        Unlike `search`, it has no near misses, and covers retired branches, ended notes and tool calls.
        """
        wanted = limits.checked_text(text, "the text", limits.QUERY_CHARACTERS, empty=True)
        start, end = times.optional(since, "since"), times.optional(until, "until")
        name, filter = arguments.optional_name(conversation, "conversation"), self._filter_with(filters)
        with self._read() as tx:
            return lookup.containing(tx, wanted, since=start, until=end, conversation=name, filter=filter)

    def forget(
        self, id: str | None = None, *more: str, filters: Filters | None = None, preview: bool = False
    ) -> Removal:
        """Delete messages, conversations, notes or documents, by id or by `filters`, with all that derives from them.

        On return their text is in none of the store's files. With `preview`, only say what would go.
        """
        filter = None if filters is None else self._filter_with(filters)
        if filters is not None and (not filters or id is not None or more):
            raise InputError("give either ids, or filters that are not empty; erase() deletes everything")
        if id is None and filter is None:
            raise InputError("say what to forget: give ids or filters")
        ids = [] if filter else [limits.checked_name(each, "the id") for each in (id, *more)]
        if not preview:
            self._require_on()
        choose = partial(selection.matching, filter=filter) if filter else partial(selection.named, ids=ids)
        with self._space.read() as tx:  # The long searches, while nobody waits.
            doomed = choose(tx)
            removed = removal.describe(tx, doomed)
        if preview:
            return removed
        with self._change() as tx:
            doomed = choose(tx, earlier=doomed.searches)
            removed = removal.describe(tx, doomed)
            self._wiring.remove(tx, doomed)
        scrubbing.scrub(self._space.record)
        return removed

    def erase(self, *, preview: bool = False) -> Removal:
        """Delete this whole space, settings included, leaving not even fingerprints."""
        self._require_whole("erase")
        if not preview:
            self._require_on()
        return self._wiring.erase([self._space], preview)

    def settings(self) -> Settings:
        with self._space.read() as tx:
            return tx.settings

    def set_capture(self, capture: bool, *, conversation: str | None = None) -> None:
        """Switch the recording of messages off or on, for the space or one conversation. This is stored."""
        limits.checked_flag(capture, "capture")
        with self._change(create=True) as tx:
            if conversation is None:
                tx.settings = replace(tx.settings, capture=capture)
            else:
                conversations.set_capture(tx, limits.checked_name(conversation, "conversation"), capture)

    def set_spoken_rules(self, spoken_rules: bool) -> None:
        """Whether what the user says may be a rule in this space. This is stored, and holds for earlier ones too."""
        limits.checked_flag(spoken_rules, "spoken_rules")
        with self._change(create=True) as tx:
            tx.settings = replace(tx.settings, spoken_rules=spoken_rules)
            tx.revision += 1

    def set_profile(self, profile: bool) -> None:
        """Switch the standing profile off or on for this space's requests. This is stored."""
        limits.checked_flag(profile, "profile")
        with self._change(create=True) as tx:
            tx.settings = replace(tx.settings, profile=profile)
            tx.revision += 1

    def set_retention(self, retention: timedelta | None, *, preview: bool = False) -> Removal:
        """Forget each message this long after it was said, starting now with any that are older.

        Returns what that removed or, with `preview`, what it would.
        """
        arguments.check_retention(retention)
        if not preview:
            self._require_on()
        with self._space.read() as tx:
            foreseen = selection.expired(tx, retention)
            if preview:
                return removal.count(tx, foreseen)
        with self._change(create=True) as tx:
            removed = removal.count(tx, selection.expired(tx, retention, foreseen.searches))
            tx.settings = replace(tx.settings, retention=retention)
            self._wiring.sweep(tx, foreseen)
        scrubbing.scrub(self._space.record)
        return removed

    def status(self) -> Status:
        """What this space holds, and the work that it waits for."""
        with self._space.read() as tx:
            return census.status(self._space.record, tx.db, tx.space, self._wiring.daily_tokens)

    # Variants of this memory, for the ways in

    def _in_mode(self, mode: Mode) -> "Memory":
        return Memory(self._wiring, self._space, mode, self._spaces, self._filter, self._metadata)

    def _narrowed(self, filters: Filters | None, metadata: Metadata | None) -> "Memory":
        """With more filters and metadata, which cannot undo this memory's own."""
        labels = values.merged(values.checked(metadata, self._redact), self._metadata)
        return Memory(self._wiring, self._space, self._mode, self._spaces, self._filter_with(filters), labels)

    def _with_stretch(self, stretch: Stretch) -> "Memory":
        memory = copy.copy(self)
        memory._stretch = stretch
        return memory

    def _with_parameters(self, parameters: Callable[[int], Json]) -> "Memory":
        memory = copy.copy(self)
        memory._parameters = parameters
        return memory

    # Other calls that only the ways in make

    def _recall_unseen(
        self, query: str, *, budget: int, conversation: str, after: str | None, quoted: Mapping[str, str]
    ) -> Recall:
        return unseen.recall(
            self._wiring.engine,
            self._recallable,
            query,
            budget=budget,
            conversation=conversation,
            after=after,
            quoted=quoted,
            count=self._count,
        )

    def _rules(self, conversation: str | None) -> list[Note]:
        """The rules in force there, those that matter most first."""
        with self._read() as tx:
            return [rule.note for rule in rulebook.in_force(tx, conversation, times.now())]

    def _personal_rules(self, conversation: str | None) -> list[Note]:
        """For a project, the rules that the user has set elsewhere for all of them."""
        own = self._rules(conversation)
        return [
            rule.note for space in self._recallable[:1] for rule in personal.in_force(space, own, times.now())
        ]

    def _facts(self, speaker: str | None = None) -> list[Fact]:
        """What the profile is chosen from, best first."""
        engine = self._wiring.engine
        return [
            fact
            for space in self._recallable[:1]
            for fact in engine.facts(space, times.now(), speaker, self._filter)
        ]

    def _withheld_ids(self) -> set[str]:
        """The ids of the user's requests to forget, of what those cover, and of forks' copies of it."""
        covered = [source for _, some in self._requests_to_forget() for source in some]
        with self._read() as tx:
            copies = branches.lineages(tx, (source.seq for source in covered)) if covered else []
            return {source.id for source in (*covered, *sources.fetch(tx, (node.seq for node in copies)))}

    def _words(self, id: str) -> str:
        return lookup.words(self._recallable, id)

    def _tool_result(self, text: str, ids: Iterable[str] = ()) -> str:
        """A tool's result, marked so that it is not recorded if it comes back, nor sent once one of `ids` is gone."""
        return marks.block("tool", text, lookup.seqs_by_space(self._recallable, ids))

    def _stored(self, conversation: str) -> list[stored_messages.MessageRow]:
        with self._read() as tx:
            return stored_messages.listed(tx, limits.checked_name(conversation, "conversation"))

    def _recall_receipts(self, receipt: str) -> list[Receipt]:
        with self._read() as tx:
            return snapshots.recalls(tx, receipt)

    def _note_refusal(self, receipt: str) -> None:
        if self._mode == "on":
            recorder.note_refusal(self._space, receipt)

    def _quoted_spaces(self) -> list[tuple[str, str]]:
        """The user and space of each included memory that a receipt here quotes."""
        with self._read() as tx:
            return [(space.user, space.name) for space in census.drawn_on(self._space.record, tx)]

    def _deleted_with(self, ids: Iterable[str]) -> list[str]:
        """The ids of the messages and notes that forgetting these would delete."""
        with self._space.read() as tx:
            doomed = selection.named(tx, ids)
            said = [row.message.id for row in stored_messages.fetch(tx, doomed.messages)]
            return said + [row.note.id for row in notes.fetch(tx, doomed.notes)]

    # Steps that the calls share

    def _filter_with(self, filters: Filters | None) -> Filter | None:
        return both(self._filter, parse_filters(filters))

    def _metadata_with(self, metadata: Metadata | None) -> Json:
        return values.merged(dict(self._metadata), values.checked(metadata, self._redact))

    def _thread(self, conversation: str | None, given: list[Any], system: object) -> list[Any]:
        if conversation is None:
            raise InputError("a thread needs the conversation's id")
        stored = [row.chat for row in self._stored(conversation)]
        thread = threads.continued(stored, given, self._redact, has_system=bool(system))
        if thread.added:
            self._wiring.builder.reads.note(thread.messages[: -thread.added])
        return thread.messages

    def _keep(self, note: Note) -> Note:
        if self._mode != "on":
            return note
        with self._space.write() as tx:
            # With capture off, the owner can still save a note on purpose, but a model cannot.
            return edits.remember(tx, note) if tx.settings.capture or edits.vouched(note) else note

    def _requests_to_forget(self) -> list[Withheld]:
        return [each for space in self._recallable[:1] for each in self._wiring.engine.withheld(space)]

    @property
    def _recallable(self) -> list[Space]:
        return [] if self._mode == "off" else self._spaces

    @contextmanager
    def _read(self) -> Iterator[Transaction]:
        with self._space.nothing() if self._mode == "off" else self._space.read() as tx:
            yield tx

    def _change(self, *, create: bool = False) -> AbstractContextManager[Transaction]:
        self._require_on()
        return self._space.write(create=create)

    def _require_on(self) -> None:
        """Calls that record are silent in the other modes, so that an app runs unchanged. The rest say so."""
        if self._mode != "on":
            raise InputError(f"this memory is in mode {self._mode!r}, which changes nothing; use mode 'on'")

    def _require_whole(self, call: str) -> None:
        if self._filter:
            raise InputError(f"{call} takes the whole space, but this memory has filters; leave them out")

    def __repr__(self) -> str:
        return f"Memory({self.user!r}, space={self.space!r}, mode={self.mode!r})"
