"""Stores the messages of one file's chats that are not stored yet."""

from datetime import datetime
from itertools import count
from typing import NamedTuple

from backstory import times
from backstory.chat.parser import ParsedMessage
from backstory.formats import duplicates
from backstory.formats.duplicates import Mark, Unclaimed
from backstory.formats.items import ImportedChat
from backstory.formats.results import Skipped
from backstory.formats.tally import Tally
from backstory.store import branches, conversations, messages, outlines
from backstory.store.conversations import Tree
from backstory.store.spaces import Transaction

# How much of a stored conversation is compared with a chat that has no name of its own.
_OPENING_MESSAGES = 1_000


class Incoming(NamedTuple):
    """A parsed message, and where in its file it was."""

    place: str
    draft: ParsedMessage


class Merger:
    """Merges one file's chats into the store. A conversation may come in parts, over several transactions."""

    def __init__(self, tally: Tally, now: datetime, reassigned: set[int] | None) -> None:
        self._reassigned = reassigned
        """If the caller has said who the user is: collects the stored messages whose origin that corrects."""
        self._tally, self._now = tally, now
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        """The conversations that this file's chats have gone to. No two go to the same."""
        self._seen: dict[int, int] = {}
        """For each conversation, the last `seq` that this file has read or written."""
        self._unclaimed: dict[int, Unclaimed] = {}

    def merge(self, tx: Transaction, chat: ImportedChat, lines: list[Incoming]) -> None:
        drafts = messages.as_known(tx, [line.draft for line in lines])
        lines = [Incoming(line.place, draft) for line, draft in zip(lines, drafts, strict=True)]
        name = chat.name
        if not chat.named:
            if name not in self._names:
                self._names[name], lines = self._identify(tx, name, lines)
            name = self._names[name]
        if not chat.exported:
            self._taken.add(name)
        tree = conversations.find(tx, name)
        captured = conversations.is_captured(tx, tree)
        if chat.exported:
            new = self._graft(tx, chat, tree, lines, captured)
        else:
            new = self._sift(tx, name, tree, lines, chat.keyed)
            if self._reassigned is not None and tree and len(new) < len(lines):
                self._reassigned.update(_reassign(tx, tree, lines))
        if tx.settings.retention and captured:
            new = self._unexpired(new, self._now - tx.settings.retention)
        if not captured:
            self._tally.withhold(len(new))
        elif new:
            # A title goes when the opening that it was made from is forgotten, and must not come back.
            tree = conversations.ensure(tx, name, chat.title if tree is None or tree.title else None)
            messages.append(tx, tree, new, self._now)
            if not chat.exported:
                self._seen[tree.seq] = tx.last_seq
            self._tally.counts["messages"] += len(new)
            self._tally.conversations.add(tree.seq)

    def _unexpired(self, new: list[ParsedMessage], cutoff: datetime) -> list[ParsedMessage]:
        kept = [draft for draft in new if draft.at is None or draft.at > cutoff]
        self._tally.withhold(len(new) - len(kept), "they are older than the space's retention")
        return kept

    def _graft(
        self, tx: Transaction, chat: ImportedChat, tree: Tree | None, lines: list[Incoming], captured: bool
    ) -> list[ParsedMessage]:
        if tree is None:
            return [line.draft for line in lines]
        updated = times.micros(chat.updated) if chat.updated else None
        graft = duplicates.graft(
            outlines.of_conversation(tx, tree.seq), _marks(tx, chat.name, lines), updated
        )
        if graft.stale:
            self._tally.warn(f"{chat.place}: a later export has edited this chat, and its version stays")
            return []
        if graft.forks and captured:
            self._tally.counts["retired"] += branches.switch(tx, tree.seq, graft.anchor)
        self._tally.counts["known"] += len(lines) - len(graft.new)
        return [lines[position].draft for position in graft.new]

    def _sift(
        self, tx: Transaction, name: str, tree: Tree | None, lines: list[Incoming], by_id: bool
    ) -> list[ParsedMessage]:
        marks = _marks(tx, name, lines)
        stored = outlines.by_retry_hash(tx, (mark.retry_hash for mark in marks)) if tree else {}
        keyed = {hashed: outline.fingerprint for hashed, outline in stored.items()}
        unclaimed = Unclaimed()
        if tree and any(m.retry_hash is None or not (by_id or m.retry_hash in keyed) for m in marks):
            unclaimed = self._catch_up(tx, tree.seq)
        new = []
        for (place, draft), mark in zip(lines, marks, strict=True):
            if keyed.get(mark.retry_hash, mark.fingerprint) != mark.fingerprint:
                reason = (
                    f"the id {draft.key!r:.60} already names another message of conversation {name!r:.60}"
                )
                self._tally.skipped.append(Skipped(place, reason))
                continue
            if mark.retry_hash in keyed or unclaimed.claim(mark):
                self._tally.counts["known"] += 1
            else:
                new.append(draft)
            if mark.retry_hash is not None:
                keyed[mark.retry_hash] = mark.fingerprint
        if tree and not unclaimed:
            self._unclaimed.pop(tree.seq, None)
        return new

    def _catch_up(self, tx: Transaction, conversation: int) -> Unclaimed:
        """Takes in what others have written, even since this file's last stretch."""
        unclaimed = self._unclaimed.setdefault(conversation, Unclaimed())
        while page := outlines.of_conversation(
            tx, conversation, after=self._seen.get(conversation, 0), limit=50_000
        ):
            unclaimed.extend(page)
            self._seen[conversation] = page[-1].seq
        return unclaimed

    def _identify(self, tx: Transaction, name: str, lines: list[Incoming]) -> tuple[str, list[Incoming]]:
        """The conversation for a chat that has only its file's name, and its lines that may be new there.

        Files are renamed, and different files share names, so content decides.
        """
        marks = _marks(tx, name, lines)
        namesakes = []
        for number in count(1):
            free = name if number == 1 else f"{name} ({number})"
            if (tree := conversations.find(tx, free)) is None:
                break
            namesakes.append(tree)
        others = conversations.fetch(tx, outlines.opening_with(tx, marks[0].fingerprint))
        openings = {
            tree.seq: outlines.of_conversation(tx, tree.seq, limit=_OPENING_MESSAGES)
            for tree in (*namesakes, *others.values())
            if tree.name not in self._taken
        }
        for tree in (*namesakes, *others.values()):
            if duplicates.continues(opening := openings.get(tree.seq, []), marks):
                if tree.name:
                    return tree.name, lines
                # It was forgotten, name and all.
                self._tally.counts["known"] += len(opening)
                return free, lines[len(opening) :]
        for tree in namesakes:
            if not tree.capture or (tree.seq in openings and duplicates.overlaps(openings[tree.seq], marks)):
                return tree.name, lines
        return free, lines


def _reassign(tx: Transaction, tree: Tree, lines: list[Incoming]) -> list[int]:
    """Give stored messages the origin that their speakers have in this file. Returns those that changed."""
    people = [
        draft for _, draft in lines if draft.role == "user" and draft.speaker and draft.origin != "tool"
    ]
    origins = {(draft.speaker, draft.text): draft.origin for draft in people}
    fingerprints = sorted({tx.vault.hash(draft.identity) for draft in people})
    changed = {
        row.seq: origin
        for row in messages.with_fingerprints(tx, tree.seq, fingerprints)
        if (origin := origins.get((row.message.speaker, row.message.text))) and origin != row.message.origin
    }
    if changed:
        messages.set_origins(tx, changed)
    return list(changed)


def _marks(tx: Transaction, conversation: str, lines: list[Incoming]) -> list[Mark]:
    return [
        Mark(
            tx.vault.hash(draft.identity),
            messages.retry_hash(tx, conversation, draft.key),
            times.micros(draft.at) if draft.at and draft.dated else None,
        )
        for _, draft in lines
    ]
