"""Deletes things with all that derives from them. The caller then scrubs the database's files."""

import json
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from backstory import limits, times
from backstory.errors import NotFoundError, StoreError
from backstory.records import Removal
from backstory.store import branches, conversations, documents, messages, notes, receipts, schema, sources
from backstory.store.branches import Node
from backstory.store.database import Connection, Database
from backstory.store.keys import to_bytes
from backstory.store.spaces import Transaction

_PROBES = 200
_PROBE_CHARACTERS = range(12, 61)


@dataclass
class Doomed:
    """What a removal covers, by `seq`."""

    messages: dict[int, Node] = field(default_factory=dict)
    conversations: set[int] = field(default_factory=set)
    notes: set[int] = field(default_factory=set)
    documents: set[int] = field(default_factory=set)
    sections: set[int] = field(default_factory=set)

    @property
    def sources(self) -> list[int]:
        return sorted({*self.messages, *self.notes, *self.sections})


def named(tx: Transaction, ids: Iterable[str]) -> Doomed:
    """The messages, notes, conversations and documents with these ids or names, and what derives from them."""
    doomed = Doomed()
    said = []
    for id in ids:
        known = limits.checked_id(id)
        if rows := tx.db.run("SELECT seq FROM messages WHERE space = ? AND id = ?", tx.space, known):
            said.append(rows[0][0])
        elif note := notes.get(tx, known):
            doomed.notes.add(note.seq)
        elif tree := conversations.find(tx, id):
            doomed.conversations.add(tree.seq)
        elif document := documents.find(tx, known) or documents.named(tx, id):
            doomed.documents.add(document.seq)
        else:
            raise NotFoundError(f"this memory has no message, note, conversation or document {id!r:.80}")
    copies = branches.lineages(tx, (node.lineage for node in branches.fetch(tx, said)))
    # An edit stores the rest of the chat again, and leaves the same words on the branch that it retires.
    places = {(node.conversation, node.fingerprint) for node in copies}
    alike = branches.matching(tx, (node.fingerprint for node in copies))
    twins = [node for node in alike if node.retired and (node.conversation, node.fingerprint) in places]
    return _with_derived(tx, doomed, copies + twins)


def expired(tx: Transaction, retention: timedelta | None) -> Doomed:
    if retention is None:
        return Doomed()
    rows = tx.db.run(
        "SELECT seq FROM messages WHERE space = ? AND at <= ? AND body IS NOT NULL",
        tx.space,
        times.micros(times.now() - retention),
    )
    return _with_derived(tx, Doomed(), branches.fetch(tx, [seq for (seq,) in rows]))


def earliest(tx: Transaction) -> datetime | None:
    [(at,)] = tx.db.run("SELECT min(at) FROM messages WHERE space = ? AND body IS NOT NULL", tx.space)
    return None if at is None else times.restore(at)


def _with_derived(tx: Transaction, doomed: Doomed, said: list[Node]) -> Doomed:
    chosen = {node.seq for node in said}
    for conversation in {node.conversation for node in said} | doomed.conversations:
        tree = [node for node in branches.of_conversation(tx, conversation) if not node.forgotten]
        gone = tree if conversation in doomed.conversations else _with_replies(tree, chosen)
        doomed.messages |= {node.seq: node for node in gone}
        if len(gone) == len(tree) and tree:
            doomed.conversations.add(conversation)
    rows = tx.db.run(
        "SELECT note FROM citations WHERE space = ? AND source IN (??) "
        "UNION SELECT seq FROM notes WHERE space = ? AND conversation IN (??)",
        *(tx.space, list(doomed.messages), tx.space, list(doomed.conversations)),
    )
    for stored in notes.fetch(tx, [seq for (seq,) in rows]):
        quotes = zip(stored.sources, stored.note.sources, strict=True)
        # A rule that was also said elsewhere, in the very same words, rests on that from now on.
        repeated = any(
            seq not in doomed.messages and cited.quote == stored.note.text for seq, cited in quotes
        )
        if stored.note.conversation is not None or not repeated:
            doomed.notes.add(stored.seq)
    doomed.sections = set(documents.sections(tx, doomed.documents))
    return doomed


def _with_replies(tree: list[Node], chosen: set[int]) -> list[Node]:
    """A human's message takes every reply to it. Part of a reply takes the rest: no call outlives its result."""
    turn: dict[int | None, int | None] = {}
    for node in tree:
        turn[node.seq] = node.seq if node.origin == "user" else turn.get(node.parent, node.parent)
    answered = {turn[node.seq] for node in tree if node.seq in chosen and node.origin != "application"}
    replying = ("assistant", "tool")
    return [n for n in tree if n.seq in chosen or (n.origin in replying and turn[n.seq] in answered)]


def describe(tx: Transaction, doomed: Doomed) -> Removal:
    shown_in = _shown_in(tx, doomed)
    return Removal(
        messages=len(doomed.messages),
        conversations=len(doomed.conversations),
        notes=len(doomed.notes),
        documents=len(doomed.documents),
        receipts=receipts.count_with_text(tx, shown_in),
        related=_related(tx, doomed),
    )


def remove(tx: Transaction, doomed: Doomed) -> None:
    receipts.blank(tx, _shown_in(tx, doomed))
    touched = list({node.conversation for node in doomed.messages.values()})
    for sql, seqs in (
        ("UPDATE messages SET body = NULL WHERE space = ? AND seq IN (??)", doomed.messages),
        ("DELETE FROM summaries WHERE space = ? AND conversation IN (??)", touched),
        ("DELETE FROM citations WHERE space = ? AND note IN (??)", doomed.notes),
        ("DELETE FROM citations WHERE space = ? AND source IN (??)", doomed.messages),
        ("DELETE FROM notes WHERE space = ? AND seq IN (??)", doomed.notes),
        ("UPDATE conversations SET body = NULL WHERE space = ? AND seq IN (??)", doomed.conversations),
    ):
        tx.db.run(sql, tx.space, list(seqs))
    for document in doomed.documents:
        documents.delete(tx, document)
    # A chat's title is made from its opening.
    opened = {node.conversation for node in doomed.messages.values() if node.depth == 0}
    conversations.drop_titles(tx, opened - doomed.conversations)
    owe_scrub(tx.db)


def blank_windows(tx: Transaction, seqs: Collection[int]) -> None:
    """Of the conversations that were shown these sources."""
    receipts.blank(tx, [(shown.space, shown.conversation) for shown in receipts.showings(tx, seqs)])


def _shown_in(tx: Transaction, doomed: Doomed) -> set[tuple[int, int]]:
    """The conversations, each with its space, whose windows may hold any of the text."""
    own = {node.conversation for node in doomed.messages.values()} | doomed.conversations
    # An application may have pasted it into a request itself, from a search or from a note.
    texts = [source.text[: _PROBE_CHARACTERS.stop] for source in sources.fetch(tx, doomed.sources[:_PROBES])]
    probes = [
        to_bytes(json.dumps(t, ensure_ascii=False)[1:-1]) for t in texts if len(t) >= _PROBE_CHARACTERS.start
    ]
    own |= receipts.containing(tx, probes, own)
    showings = receipts.showings(tx, doomed.sources)
    return {(tx.space, conversation) for conversation in own} | {(s.space, s.conversation) for s in showings}


def _related(tx: Transaction, doomed: Doomed) -> tuple[str, ...]:
    noted = notes.fetch(tx, doomed.notes)
    versions = [each for key in {n.note.key for n in noted} if key for each in notes.with_key(tx, key)]
    cited = {source for note in noted for source in note.sources}
    found = messages.fetch(tx, cited)
    alike = branches.matching(tx, (node.fingerprint for node in doomed.messages.values()))
    repeats = messages.fetch(tx, [node.seq for node in alike if node.seq not in doomed.messages][:_PROBES])
    found += [each for each in repeats if len(each.message.text) >= _PROBE_CHARACTERS.start]
    for showing in receipts.showings(tx, doomed.sources):
        if showing.space == tx.space:
            found += messages.select(tx, "m.conversation = ? AND m.receipt = ?", *showing[1:])
    ids = [each.message.id for each in found if each.seq not in doomed.messages]
    return tuple(dict.fromkeys([*ids, *(each.note.id for each in versions if each.seq not in doomed.notes)]))


def erase(tx: Transaction) -> None:
    """Delete the whole space, with its keys."""
    receipts.blank(tx, [(s.space, s.conversation) for s in receipts.showings(tx) if s.space != tx.space])
    for table in (*schema.TABLES, "spaces"):
        tx.db.run(f"DELETE FROM {table} WHERE space = ?", tx.space)
    owe_scrub(tx.db)


def owe_scrub(db: Connection) -> None:
    """Recorded with the deletion, so that a crash before the scrub leaves it to be done and not undone."""
    db.run("INSERT INTO meta (name, value) VALUES (?, '')", f"scrub {secrets.token_hex(8)}")


def scrub(database: Database) -> None:
    """Take deleted text out of the files, if any is left."""
    with database.read() as db:
        owed = [name for (name,) in db.run("SELECT name FROM meta WHERE substr(name, 1, 6) = 'scrub '")]
    if not owed:
        return
    try:
        database.scrub()
    except StoreError as error:
        raise StoreError(
            f"it is deleted, but traces may remain in the store's files until catch_up() succeeds: {error}"
        ) from error
    with database.write() as db:
        db.run("DELETE FROM meta WHERE name IN (??)", owed)
