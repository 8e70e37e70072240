"""Finds where the words of some sources have been copied to: messages, notes, documents and receipts."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from operator import attrgetter
from typing import Any, NamedTuple

from backstory.chat import parser
from backstory.errors import StoreError
from backstory.store import damage, inclusions, sources
from backstory.store.spaces import Transaction
from backstory.text import quotes
from backstory.text.codec import from_bytes
from backstory.text.quotes import Phrase, Wording

_PAGE = 500
_STOCK = 3  # Replies that are not about the same thing share a sentence such as "I hope that this helps."
_BODIES = (
    "SELECT seq, id, 'message', body FROM messages WHERE space = ? AND body IS NOT NULL AND seq",
    "SELECT seq, id, 'note', body FROM notes WHERE space = ? AND seq",
    "SELECT s.seq, d.id, 'document', s.body FROM sections s JOIN documents d ON d.space = s.space "
    "AND d.seq = s.document WHERE s.space = ? AND s.seq",
    "SELECT x.source, coalesce(m.id, n.id, d.id), 'metadata', x.body FROM metadata x "
    "LEFT JOIN messages m ON m.space = x.space AND m.seq = x.source "
    "LEFT JOIN notes n ON n.space = x.space AND n.seq = x.source "
    "LEFT JOIN documents d ON d.space = x.space AND d.seq = x.source WHERE x.space = ? AND x.source",
)


class Holder(NamedTuple):
    """A message, a note, a document's section or the metadata of one, with the phrases that were found in it."""

    seq: int
    id: str
    kind: str
    quoted: set[Phrase]
    """In a quote from a brief, a profile or a recall."""
    stated: set[Phrase]
    """Anywhere else."""


def holders(tx: Transaction, wording: Wording, seqs: range) -> Iterator[Holder]:
    for first in seqs[::_PAGE]:
        last = min(first + _PAGE, seqs.stop) - 1
        for select in _BODIES:
            for seq, id, kind, body in tx.db.run(f"{select} BETWEEN ? AND ?", tx.space, first, last):
                try:
                    text = "\n".join(parser.strings(_if_matching(tx, wording, body)))
                except StoreError:
                    continue  # Damage must not keep anything else from being forgotten.
                if text:
                    quoted = wording.found_in("\n".join(quotes.quoted(text)))
                    yield Holder(seq, id, kind, quoted, wording.found_in(quotes.unquoted(text)))


def _seqs(tx: Transaction, first: int = 1) -> range:
    """All that a space has recorded, from `first` on. The transaction on another's space does not know its end."""
    [(last,)] = tx.db.run("SELECT coalesce(max(last_seq), 0) FROM spaces WHERE space = ?", tx.space)
    return range(first, last + 1)


@damage.decodes
def _if_matching(tx: Transaction, wording: Wording, body: bytes) -> Any:
    """A body's JSON value, if any of the phrases is in it."""
    matches = wording.may_be_in(data := tx.vault.open(body)) and wording.found_in(from_bytes(data))
    return json.loads(from_bytes(data)) if matches else None


class Search:
    """A search for the words of the sources `seqs`. What they only quote is not theirs.

    It reads whole spaces, which a write has no time for. So it is made in a read, and `resumed` in the write, where
    it reads only what has been added since.
    """

    def __init__(self, tx: Transaction, seqs: Sequence[int]) -> None:
        self._tx, self._seqs = tx, seqs
        self._replies: set[int] = set()
        self._worded: Wording | None = None
        self._held: dict[int, tuple[int, list[Holder]]] = {}
        """By space: the first `seq` that has not been read, and the holders before it."""
        self._pasted: dict[int, tuple[int, set[int]]] = {}
        """By space: the last receipt that has been read, and the conversations found up to it."""

    @classmethod
    def resumed(cls, tx: Transaction, seqs: Sequence[int], earlier: Iterable["Search"]) -> "Search":
        """One of the `earlier` searches, if it is for the same sources and the space has only grown. Or a new one."""
        state = attrgetter("space", "epoch", "revision")
        for search in earlier:
            if search._seqs == seqs and state(search._tx) == state(tx):
                search._tx = tx
                return search
        return cls(tx, seqs)

    @property
    def _wording(self) -> Wording:
        self._worded = self._worded or Wording(self._texts())
        return self._worded

    def _texts(self) -> Iterator[tuple[int, str]]:
        for start in range(0, len(self._seqs), _PAGE):
            for source in sources.fetch(self._tx, self._seqs[start : start + _PAGE]):
                if source.kind == "message" and source.origin in ("assistant", "tool"):
                    self._replies.add(source.seq)
                yield source.seq, (text := quotes.unquoted(source.text))
                if source.kind == "note":  # A brief puts it on one line.
                    yield source.seq, " ".join(text.split())

    def _holders(self, tx: Transaction) -> list[Holder]:
        first, found = self._held.get(tx.space, (1, []))
        if self._wording.owners and (unread := _seqs(tx, first)):
            own = set(self._seqs if tx is self._tx else ())
            new = (each for each in holders(tx, self._wording, unread) if each.seq not in own)
            found = found + sorted(new, key=lambda each: each.seq)
            self._held[tx.space] = unread.stop, found
        return found

    def quoting(self) -> list[Holder]:
        """The messages and notes with a quote that can only have come from these sources."""
        found: list[Holder] = []
        stated: set[Phrase] = set()
        for holder in self._holders(self._tx):
            firsts = (min(self._wording.owners[phrase]) for phrase in holder.quoted - stated)
            if holder.kind in ("message", "note") and any(first < holder.seq for first in firsts):
                found.append(holder)
            stated |= holder.stated
        return found

    def keeping(self, named: Set[int]) -> list[Holder]:
        """All that holds the words, unless they are a stock phrase of a reply that is not among the `named`."""
        return self._telling(self._holders(self._tx), named)

    def elsewhere(self, named: Set[int]) -> list[Holder]:
        """The same, in the spaces that read this one."""
        return self._telling(
            [each for tx in inclusions.readers(self._tx) for each in self._holders(tx)], named
        )

    def _telling(self, found: list[Holder], named: Set[int]) -> list[Holder]:
        counts = Counter(phrase for holder in found for phrase in holder.stated)
        replies, owners = self._replies - named, self._wording.owners
        stock = {phrase for phrase, count in counts.items() if count >= _STOCK and owners[phrase] <= replies}
        return [holder for holder in found if not stock.issuperset(holder.quoted | holder.stated)]

    def phrases(self) -> Iterator[str]:
        return map(from_bytes, self._wording.owners)

    def pasted(self, spaces: Iterable[Transaction]) -> set[tuple[int, int]]:
        """The conversations, each with its space, into whose requests an application pasted the words."""
        return {(tx.space, conversation) for tx in spaces for conversation in self._pasted_in(tx)}

    def _pasted_in(self, tx: Transaction) -> set[int]:
        read, found = self._pasted.get(tx.space, (0, set()))
        sql = "SELECT conversation, max(number) FROM receipts WHERE space = ? AND number > ? GROUP BY conversation"
        for conversation, latest in tx.db.run(sql, tx.space, read):
            pieces = tx.db.run(
                "SELECT body FROM pieces WHERE space = ? AND conversation = ?", tx.space, conversation
            )
            if any(self._is_in(tx, body) for (body,) in pieces):
                found.add(conversation)
            read = max(read, latest)
        self._pasted[tx.space] = read, found
        return found

    def _is_in(self, tx: Transaction, body: bytes) -> bool:
        """Whether the words are in the application's part of a piece. What Backstory added has its showings."""
        try:
            piece = _if_matching(tx, self._wording, body)
        except StoreError:
            return True  # It is damaged, or its space has just been given a new key.
        if not isinstance(piece, dict) or piece.keys() == {"at", "part", "text", "sources"}:
            return False
        role = piece.get("role")
        text = "\n".join(parser.strings(parser.unmarked(piece, results=False) if role == "user" else piece))
        return bool(self._wording.found_in("\n".join(quotes.quoted(text)) if role == "assistant" else text))


def unsaid(tx: Transaction, phrases: Set[str]) -> set[str]:
    """The phrases that the space holds nowhere, or only in quotes."""
    missing = set(phrases)
    for holder in holders(tx, Wording(enumerate(phrases)), _seqs(tx)) if phrases else ():
        missing.difference_update(map(from_bytes, holder.stated))
        if not missing:
            break
    return missing
