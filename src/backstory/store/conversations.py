"""The `conversations` table: each one's name, title, live branch and capture setting."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from backstory import times
from backstory.metadata.filters import Filter
from backstory.records import Conversation
from backstory.store import damage, metadata
from backstory.store.database import Row
from backstory.store.pagination import NO_LIMIT
from backstory.store.spaces import Transaction

HOLDS_A_MESSAGE = (
    "EXISTS (SELECT 1 FROM messages m "
    "WHERE m.space = c.space AND m.conversation = c.seq AND m.body IS NOT NULL)"
)


class Tree(NamedTuple):
    """A conversation's row. Its messages form a tree, of which one branch is live."""

    seq: int
    name: str
    head: int | None
    """The `seq` of the live branch's last message, not counting asides."""
    capture: bool
    title: str | None = None
    forgotten: bool = False
    """Whether its name and title are gone from the store."""


def new_name() -> str:
    return f"c{secrets.token_hex(8)}"


def find(tx: Transaction, name: str) -> Tree | None:
    rows = _select(tx, "name_hash = ?", tx.vault.hash(name))
    return _tree(tx, rows[0], name) if rows else None


def fetch(tx: Transaction, seqs: Iterable[int]) -> dict[int, Tree]:
    return {row[0]: _tree(tx, row) for row in _select(tx, "seq IN (??)", list(set(seqs)))}


def every(tx: Transaction) -> list[Tree]:
    return [_tree(tx, row) for row in _select(tx, "body IS NOT NULL ORDER BY seq")]


def ensure(tx: Transaction, name: str, title: str | None = None) -> Tree:
    """The conversation of that name, created if there is none. A `title` replaces the one it has."""
    return ensured(tx, find(tx, name), name, title)


def ensured(tx: Transaction, found: Tree | None, name: str, title: str | None = None) -> Tree:
    """`ensure`, given what `find` returned."""
    tree = found or Tree(tx.allocate(), name, None, True)
    if not found or tree.forgotten or title not in (None, tree.title):
        tree = tree._replace(title=title, forgotten=False)
        tx.db.run(
            "INSERT INTO conversations (space, seq, name_hash, body) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (space, seq) DO UPDATE SET body = excluded.body",
            *(tx.space, tree.seq, tx.vault.hash(name), tx.vault.pack([name, title])),
        )
    return tree


def rename(tx: Transaction, tree: Tree, name: str) -> Tree:
    tx.db.run(
        "UPDATE conversations SET name_hash = ?, body = ? WHERE space = ? AND seq = ?",
        *(tx.vault.hash(name), tx.vault.pack([name, tree.title]), tx.space, tree.seq),
    )
    return tree._replace(name=name)


def drop_titles(tx: Transaction, seqs: Iterable[int]) -> None:
    for tree in fetch(tx, seqs).values():
        if tree.title is not None:
            rename(tx, tree._replace(title=None), tree.name)


def set_head(tx: Transaction, conversation: int, head: int | None) -> None:
    tx.db.run("UPDATE conversations SET head = ? WHERE space = ? AND seq = ?", head, tx.space, conversation)


def set_capture(tx: Transaction, name: str, capture: bool) -> None:
    seq = ensure(tx, name).seq
    tx.db.run("UPDATE conversations SET capture = ? WHERE space = ? AND seq = ?", int(capture), tx.space, seq)


def captures(tx: Transaction, name: str | None) -> bool:
    """Whether the owner lets new messages be stored in this space, and in this conversation of it."""
    return is_captured(tx, None if name is None else find(tx, name))


def is_captured(tx: Transaction, tree: Tree | None) -> bool:
    return tx.settings.capture and (tree is None or tree.capture)


def summaries(
    tx: Transaction, *, limit: int | None = None, offset: int = 0, filter: Filter | None = None
) -> list[Conversation]:
    """The conversations that hold any message, or a live one that the filter matches; the latest written to first."""
    among, parameters = ("", []) if filter is None else ("AND seq IN (??)", [_matching(tx, filter)])
    page = tx.db.run(
        f"SELECT seq FROM conversations c WHERE space = ? AND {HOLDS_A_MESSAGE} {among} "
        "ORDER BY coalesce(head, seq) DESC LIMIT ? OFFSET ?",
        *(tx.space, *parameters, NO_LIMIT if limit is None else min(limit, NO_LIMIT), min(offset, NO_LIMIT)),
    )
    return describe(tx, [seq for (seq,) in page])


def _matching(tx: Transaction, filter: Filter) -> list[int]:
    sql = "SELECT seq, conversation FROM messages WHERE space = ? AND retired = 0 AND body IS NOT NULL"
    held: dict[int, int] = dict(tx.db.run(sql, tx.space))
    return list({held[seq] for seq in metadata.matching(tx, list(held), filter)})


@damage.decodes
def describe(tx: Transaction, seqs: list[int]) -> list[Conversation]:
    trees = fetch(tx, seqs)
    rows = tx.db.run(
        "SELECT conversation, sum(1 - retired), min(at), max(at) FROM messages "
        "WHERE space = ? AND conversation IN (??) AND body IS NOT NULL GROUP BY conversation",
        *(tx.space, seqs),
    )
    found = {
        seq: Conversation(
            tree.name, tree.title, int(live), times.restore(first), times.restore(last), tree.capture
        )
        for seq, live, first, last in rows
        for tree in [trees[seq]]
    }
    return [found[seq] for seq in seqs if seq in found]


def _select(tx: Transaction, where: str, *parameters: object) -> list[Row]:
    sql = f"SELECT seq, head, capture, body FROM conversations WHERE space = ? AND {where}"
    return tx.db.run(sql, tx.space, *parameters)


@damage.decodes
def _tree(tx: Transaction, row: Row, asked: str = "") -> Tree:
    seq, head, capture, body = row
    name, title = (asked, None) if body is None else tx.vault.unpack(body)  # A forgotten one has no name.
    return Tree(seq, name, head, bool(capture), title, body is None)
