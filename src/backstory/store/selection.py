"""Decides what a removal deletes: what was asked for, and all that derives from it or quotes it.

Given the searches that the same choice made in an `earlier` transaction, each function reads only what is newer.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from backstory import limits, times
from backstory.errors import NotFoundError
from backstory.metadata.filters import Filter
from backstory.records import Origin
from backstory.store import (
    branches,
    conversations,
    copies,
    documents,
    inclusions,
    metadata,
    notes,
    receipts,
)
from backstory.store.spaces import Transaction

_FEW = 200


class _MessageNode(NamedTuple):
    seq: int
    parent: int | None
    depth: int | None
    origin: Origin
    at: int


@dataclass
class Doomed:
    """The rows that a removal will delete, by `seq`."""

    messages: set[int] = field(default_factory=set)
    conversations: set[int] = field(default_factory=set)
    """Conversations that are deleted whole."""
    shortened: set[int] = field(default_factory=set)
    """Conversations that lose only some messages."""
    headless: set[int] = field(default_factory=set)
    """Those of `shortened` that lose their first message."""
    notes: set[int] = field(default_factory=set)
    documents: set[int] = field(default_factory=set)
    sections: set[int] = field(default_factory=set)
    named: set[int] = field(default_factory=set)
    """The messages that were asked for one by one."""
    searches: list[copies.Search] = field(default_factory=list)
    """For the words of all these rows."""
    windows: set[tuple[int, int]] = field(default_factory=set)
    """The conversations, each with its space, whose receipts may hold any of the text."""
    phrases: list[str] = field(default_factory=list)
    """By which to know a quote of it that an application still has. What merely expires leaves none."""

    @property
    def sources(self) -> list[int]:
        return sorted([*self.messages, *self.notes, *self.sections])


def named(tx: Transaction, ids: Iterable[str], earlier: Sequence[copies.Search] = ()) -> Doomed:
    """The messages, notes, conversations and documents with these ids or names, and what derives from them."""
    doomed = Doomed()
    seqs = []
    for id in ids:
        known = limits.checked_id(id)
        if rows := tx.db.run("SELECT seq FROM messages WHERE space = ? AND id = ?", tx.space, known):
            seqs.append(rows[0][0])
        elif note := notes.get(tx, known):
            doomed.notes.add(note.seq)
        elif tree := conversations.find(tx, id):
            doomed.conversations.add(tree.seq)
        elif document := documents.find(tx, known) or documents.named(tx, id):
            doomed.documents.add(document.seq)
        else:
            raise NotFoundError(f"this memory has no message, note, conversation or document {id!r:.80}")
    return _with_quotes(tx, doomed, seqs, earlier)


def matching(tx: Transaction, filter: Filter, earlier: Sequence[copies.Search] = ()) -> Doomed:
    """The messages, notes and documents whose metadata the filter matches, and what derives from them."""

    def of(table: str) -> list[int]:
        rows = tx.db.run(f"SELECT seq FROM {table} WHERE space = ? AND body IS NOT NULL", tx.space)
        return metadata.matching(tx, [seq for (seq,) in rows], filter)

    doomed = Doomed(notes=set(of("notes")), documents=set(of("documents")))
    return _with_quotes(tx, doomed, of("messages"), earlier)


def _with_quotes(
    tx: Transaction, doomed: Doomed, seqs: list[int], earlier: Sequence[copies.Search]
) -> Doomed:
    """Add to `doomed` these messages, all that derives from its rows, and the messages and notes that quote those."""
    doomed.named = set(seqs)
    added = _with_copies(tx, doomed, seqs).sources
    while added:
        doomed.searches.append(copies.Search.resumed(tx, added, earlier))
        before = set(doomed.sources)
        quoting = [holder for holder in doomed.searches[-1].quoting() if holder.seq not in before]
        doomed.notes.update(holder.seq for holder in quoting if holder.kind == "note")
        seqs = [*seqs, *(holder.seq for holder in quoting if holder.kind == "message")]
        added = sorted(set(_with_copies(tx, doomed, seqs).sources) - before) if quoting else []
    doomed.phrases = [phrase for search in doomed.searches for phrase in search.phrases()]
    return _with_windows(tx, doomed)


def _with_copies(tx: Transaction, doomed: Doomed, seqs: list[int]) -> Doomed:
    """Add to `doomed` these messages, their copies, and all that derives from its rows."""
    forked = branches.lineages(tx, (node.lineage for node in branches.fetch(tx, seqs)))
    # An edit stores the rest of the chat again, and leaves the same words on the branch that it retires.
    places = {(node.conversation, node.fingerprint) for node in forked}
    alike = branches.matching(tx, (node.fingerprint for node in forked))
    twins = [node for node in alike if node.retired and (node.conversation, node.fingerprint) in places]
    chosen = {node.seq: node.conversation for node in forked + twins}
    return _with_derived(tx, doomed, set(chosen.values()), lambda node: node.seq in chosen)


def expired(tx: Transaction, retention: timedelta | None, earlier: Sequence[copies.Search] = ()) -> Doomed:
    """What is older than `retention`. A conversation that expires whole is not read message by message."""
    if retention is None:
        return Doomed()
    cutoff = times.micros(times.now() - retention)
    aged = tx.db.run(
        "SELECT conversation, max(at) FROM messages WHERE space = ? AND body IS NOT NULL "
        "GROUP BY conversation HAVING min(at) <= ?",
        *(tx.space, cutoff),
    )
    whole = {conversation for conversation, latest in aged if latest <= cutoff}
    partly = {conversation for conversation, latest in aged if latest > cutoff}
    doomed = _with_derived(tx, Doomed(conversations=whole), partly, lambda node: node.at <= cutoff)
    doomed.searches += [copies.Search.resumed(tx, doomed.sources, earlier)] if doomed.messages else []
    return _with_windows(tx, doomed)


def _with_derived(
    tx: Transaction, doomed: Doomed, trees: set[int], chosen: Callable[[_MessageNode], bool]
) -> Doomed:
    """Add to `doomed` the `chosen` messages of the conversations `trees`, and all that derives from its rows."""
    doomed.messages = _held_in(tx, doomed.conversations)
    for conversation in trees - doomed.conversations:
        rows = tx.db.run(
            "SELECT seq, parent, depth, origin, at FROM messages "
            "WHERE space = ? AND conversation = ? AND body IS NOT NULL ORDER BY conversation, seq",
            *(tx.space, conversation),
        )
        gone = _with_replies(list(map(_MessageNode._make, rows)), chosen)
        doomed.messages.update(node.seq for node in gone)
        if gone and len(gone) == len(rows):
            doomed.conversations.add(conversation)
            doomed.shortened.discard(conversation)
            doomed.headless.discard(conversation)
        elif gone:
            doomed.shortened.add(conversation)
            if any(node.depth == 0 for node in gone):
                doomed.headless.add(conversation)
    cited = tx.db.run(
        "SELECT note, source FROM citations WHERE space = ? AND source BETWEEN ? AND ?",
        *(tx.space, min(doomed.messages, default=0), max(doomed.messages, default=0)),
    )
    local = tx.db.run(
        "SELECT seq FROM notes WHERE space = ? AND conversation IN (??)", tx.space, list(doomed.conversations)
    )
    drawn = {note for note, source in cited if source in doomed.messages}
    for row in notes.fetch(tx, drawn | {seq for (seq,) in local}):
        quotes = zip(row.sources, row.note.sources, strict=True)
        # A rule that was also said elsewhere, in the very same words, rests on that from now on.
        repeated = any(seq not in doomed.messages and cited.quote == row.note.text for seq, cited in quotes)
        if row.note.conversation is not None or not repeated:
            doomed.notes.add(row.seq)
    doomed.sections = set(documents.sections(tx, doomed.documents))
    return doomed


def _held_in(tx: Transaction, trees: Collection[int]) -> set[int]:
    """The unforgotten messages of these conversations. Two queries, since each needs only an index."""
    # The order makes SQLite use the index on conversations, which without statistics it may pass over.
    sql = "SELECT seq FROM messages WHERE space = ? AND conversation IN (??) {} ORDER BY conversation"
    every, forgotten = (
        tx.db.run(sql.format(only), tx.space, sorted(trees)) for only in ("", "AND body IS NULL")
    )
    return {seq for (seq,) in every}.difference(seq for (seq,) in forgotten)


def _with_replies(tree: list[_MessageNode], chosen: Callable[[_MessageNode], bool]) -> list[_MessageNode]:
    """The chosen messages, with every assistant and tool message of their turns, so no call loses its result."""
    turn: dict[int | None, int | None] = {}
    for node in tree:
        turn[node.seq] = node.seq if node.origin == "user" else turn.get(node.parent, node.parent)
    answered = {turn[node.seq] for node in tree if chosen(node) and node.origin != "application"}
    replying = ("assistant", "tool")
    return [node for node in tree if (node.origin in replying and turn[node.seq] in answered) or chosen(node)]


def _with_windows(tx: Transaction, doomed: Doomed) -> Doomed:
    """Add to `doomed` the conversations that said the text, were shown it, or had it pasted in."""
    own = doomed.conversations | doomed.shortened
    windowed = tx.db.run("SELECT DISTINCT conversation FROM receipts WHERE space = ?", tx.space)
    doomed.windows = {(tx.space, conversation) for (conversation,) in windowed if conversation in own}
    doomed.windows |= {(showing.space, showing.conversation) for showing in showings(tx, doomed)}
    for search in doomed.searches:
        doomed.windows |= search.pasted([tx, *inclusions.readers(tx)])
    return doomed


def showings(tx: Transaction, doomed: Doomed) -> list[receipts.Showing]:
    """Where the doomed sources were shown. Few ever were, so a large removal first finds out which."""
    if len(seqs := doomed.sources) > _FEW:
        rows = tx.db.run("SELECT DISTINCT source FROM showings WHERE source_space = ?", tx.space)
        seqs = list({source for (source,) in rows}.intersection(seqs))
    return receipts.showings(tx, seqs)
