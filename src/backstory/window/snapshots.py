"""Read a window back from its receipt, so that the next one can grow from it. `saver.py` stores it."""

from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from backstory import forks
from backstory.chat import dialects
from backstory.chat.parse_cache import Memo
from backstory.records import Hit, Json, Omission, Receipt, Usage
from backstory.store import conversations
from backstory.store import receipts as stored_receipts
from backstory.store.branches import Node
from backstory.store.keys import Vault
from backstory.store.spaces import Transaction
from backstory.text.codec import to_json
from backstory.window import hits
from backstory.window.latest import Latest
from backstory.window.layout import Layout


@dataclass(frozen=True)
class Snapshot:
    """What the next window needs to know about this one."""

    receipt: Receipt
    layout: Layout | None
    """Under the messages' lasting keys. `None` if something in it has since been forgotten."""
    digests: list[int]
    """Of the request's parameters, then of each of its messages."""
    scale: float
    forgotten: int
    """How many of the client's messages it left out as forgotten."""
    stamp: list[Any]
    """What it was built from. While that stays the same, a retry gets the very same window."""
    summed: bool = False
    """Whether the reported usage is the sum of several model calls, and so says nothing of the request's size."""
    excluded: int = 0
    """`exclusions.digest` of the turns that its filter was against."""
    withheld: int = 0
    """Likewise, of the cut turns that its summary passes over because the user asked to forget them."""


def request_pieces(request: Json, dialect: dialects.Dialect) -> list[Any]:
    parameters = {name: value for name, value in request.items() if name != dialect.messages_field}
    return [parameters, *request[dialect.messages_field]]


def digests(vault: Vault, pieces: Sequence[Any], memos: Mapping[int, Memo]) -> list[int]:
    name, found = ("digest", vault.hash("")), []  # A space that was erased comes back with another key.
    for piece in pieces:
        memo = memos.get(id(piece), {})
        found.append(memo.get(name) or memo.setdefault(name, vault.hash(_spelling(piece))))
    return found


def _spelling(piece: Any) -> str | bytes:
    """Different for different pieces. Encoding a plain message as JSON would cost more than hashing it."""
    if (
        isinstance(piece, dict)
        and len(piece) == 2
        and "role" in piece
        and isinstance(piece.get("content"), str)
    ):
        return f"\0{piece['role']}\0{piece['content']}"
    return to_json(piece)


def note_usage(tx: Transaction, number: int, usage: Usage, *, summed: bool) -> None:
    stored = {"input": usage.input, "cached": usage.cached, "output": usage.output}
    stored_receipts.amend(tx, number, {"usage": stored, "summed": summed})


def load_snapshot(
    tx: Transaction, row: stored_receipts.ReceiptRow, latest: Latest, *, same_turn: bool
) -> Snapshot:
    """What it recalled is read only for a window of the `same_turn`, in which that recall still stands."""
    layout: Layout | None
    if row.lists and (saved := latest.get(tx, row.conversation, row.id)):
        layout, recalled = saved.layout, saved.recalled if same_turn else ()
    else:
        pieces = stored_receipts.pieces(tx, row, "layout")
        layout = Layout.from_pieces(pieces) if pieces else None
        recalled = _recalled(tx, row) if same_turn else ()
    scale, forgotten, stamp = row.figures["window"]
    digests = (row.lists or {}).get("request", [])
    return Snapshot(
        replace(outline(row, ""), recalled=recalled),
        layout,
        digests,
        scale=scale,
        forgotten=forgotten,
        stamp=stamp,
        summed=row.figures.get("summed", False),
        excluded=row.figures.get("excluded", 0),
        withheld=row.figures.get("withheld", 0),
    )


def load(tx: Transaction, row: stored_receipts.ReceiptRow) -> Receipt:
    receipt = outline(row, conversations.fetch(tx, [row.conversation])[row.conversation].name)
    if not (pieces := stored_receipts.pieces(tx, row, "request")):
        return receipt
    parameters, *messages = pieces
    return replace(
        receipt,
        request={dialects.named(receipt.dialect).messages_field: messages} | parameters,
        recalled=_recalled(tx, row),
        warnings=tuple(stored_receipts.pieces(tx, row, "warnings")),
        parameters=next(iter(stored_receipts.pieces(tx, row, "parameters")), {}),
    )


def outline(row: stored_receipts.ReceiptRow, conversation: str) -> Receipt:
    """The receipt's figures, without its text."""
    figures, usage = row.figures, row.figures.get("usage")
    return Receipt(
        id=row.id,
        conversation=conversation,
        at=datetime.fromisoformat(figures["at"]),
        request=None,
        dialect=figures["dialect"],
        budget=figures["budget"],
        tokens=figures["tokens"],
        parts=figures["parts"],
        unchanged=figures["unchanged"],
        full=figures["full"],
        compaction=figures["compaction"],
        previous=figures["previous"],
        no_recall=figures.get("no_recall"),
        refused=figures.get("refused", False),
        left_out=tuple(
            Omission(what=what, count=count, tokens=tokens) for what, count, tokens in figures["left_out"]
        ),
        usage=usage and Usage(input=usage["input"], cached=usage["cached"], output=usage["output"]),
    )


def recalls(tx: Transaction, id: str) -> list[Receipt]:
    """For each block of quotes in a window, the request that first had it, with its passages; the latest first."""
    row = stored_receipts.get(tx, id)
    if row is None or row.lists is None:
        return []
    pieces = zip(row.lists["layout"], stored_receipts.pieces(tx, row, "layout"), strict=True)
    blocks = {digest for digest, piece in pieces if isinstance(piece, dict) and piece["part"] == "recall"}
    first: dict[int, stored_receipts.ReceiptRow] = {}
    while row and row.lists and (blocks := blocks.intersection(row.lists["layout"])):
        first |= dict.fromkeys(blocks, row)
        row = row.figures["previous"] and stored_receipts.get(tx, row.figures["previous"])
    rows = sorted(first.values(), key=lambda each: -each.number)
    return [replace(outline(each, ""), recalled=_recalled(tx, each)) for each in rows]


def _recalled(tx: Transaction, row: stored_receipts.ReceiptRow) -> tuple[Hit, ...]:
    return tuple(
        hits.from_json(hit) for piece in stored_receipts.pieces(tx, row, "recalled") for hit in piece
    )


class SnapshotCache:
    """The latest windows of conversations that are not being recorded, so that theirs only grow too."""

    _CAPACITY = 1_000

    def __init__(self) -> None:
        self._snapshots: OrderedDict[Hashable, Snapshot] = OrderedDict()
        self._lock = forks.Lock()

    def get(self, key: Hashable) -> Snapshot | None:
        return self._snapshots.get(key)

    def put(self, key: Hashable, snapshot: Snapshot) -> None:
        with self._lock:
            self._snapshots[key] = replace(snapshot, receipt=replace(snapshot.receipt, request=None))
            self._snapshots.move_to_end(key)
            if len(self._snapshots) > self._CAPACITY:
                self._snapshots.popitem(last=False)

    def note_usage(self, key: Hashable, usage: Usage, *, summed: bool) -> None:
        if snapshot := self.get(key):
            self.put(key, replace(snapshot, receipt=replace(snapshot.receipt, usage=usage), summed=summed))


def lasting_keys(nodes: dict[int, Node], count: int) -> dict[int, int]:
    """A key for each position that outlasts the client's trimming.

    A recorded message has its lineage. Any other is named by its distance from the next recorded one.
    """
    keys = {}
    following, at = 0, 0
    for position in reversed(range(count)):
        if position in nodes:
            keys[position], following, at = nodes[position].lineage, nodes[position].lineage, position
        else:
            keys[position] = -2 - (following << 20) - abs(at - position)
    return keys
