"""Store a window with its receipt: the figures, and those pieces of text that its conversation lacks."""

import re
from functools import partial
from typing import NamedTuple

from backstory.chat import dialects, marks
from backstory.chat.parser import unmarked
from backstory.records import Json, Receipt
from backstory.store import receipts as stored_receipts
from backstory.store.spaces import Transaction
from backstory.text.codec import to_json
from backstory.text.redactor import Redactor, Rules
from backstory.window import hits, snapshots
from backstory.window.latest import Latest, Saved
from backstory.window.layout import Layout
from backstory.window.snapshots import Snapshot

# A request's parameters can hold keys for other services. Those are never kept, whatever the store redacts.
_CREDENTIAL = re.compile(r"(?:token|api.?key|secret|password|authorization|cookie)$", re.IGNORECASE)
_NO_CREDENTIALS = Rules(lambda text: text, lambda name, value: bool(_CREDENTIAL.search(name)))


class Arrival(NamedTuple):
    """How the request came, which decides where its reply and the next request go."""

    named: bool
    """Whether it gave the conversation's id."""
    alone: bool
    """Whether it sent its new message with no history."""
    last_seq: int
    """Anything stored after this came while the model was answering."""
    links: dict[int, int | None]
    """See `overlaps.Links`."""
    metadata: Json
    """For the reply."""


def save(
    tx: Transaction,
    snapshot: Snapshot,
    conversation: int,
    tip: int,
    redact: Redactor,
    client: Arrival,
    latest: Latest,
) -> None:
    receipt, layout = snapshot.receipt, snapshot.layout or Layout()
    earlier = latest.get(tx, conversation, receipt.previous)
    ours = _our_pieces(receipt, layout, redact, client.metadata, earlier)
    lists = {name: list(map(tx.vault.hash, pieces)) for name, pieces in ours.items()}
    lists["request"] = snapshot.digests
    listed = set[int]().union(*lists.values())
    lacking = _lacking(tx, conversation, listed, snapshot.digests[0], earlier)

    pieces = {d: p for name in ours for d, p in zip(lists[name], ours[name], strict=True) if d in lacking}
    theirs = snapshots.request_pieces(receipt.request or {}, dialects.named(receipt.dialect))
    blocks = {addition.text for addition in layout.additions}
    rules = Rules(partial(_redacted, blocks, redact), redact.rules.field)
    pieces |= {
        d: to_json(rules.everywhere(_keepable(p)))
        for d, p in zip(snapshot.digests, theirs, strict=True)
        if d in lacking
    }
    # An addition that the conversation has already was noted as shown when it first came.
    latest_first = zip(reversed(layout.additions), reversed(lists["layout"]), strict=False)
    shown = {key for addition, digest in latest_first if digest in lacking for key in addition.sources}
    row = stored_receipts.ReceiptRow(
        tx.version, receipt.id, conversation, tip, _figures(snapshot, client), lists
    )
    stored_receipts.insert(tx, row, pieces, shown)
    latest.put(tx, conversation, Saved(receipt.id, layout, receipt.recalled, ours["recalled"][0], listed))


def _our_pieces(
    receipt: Receipt, layout: Layout, redact: Redactor, metadata: Json, earlier: Saved | None
) -> dict[str, list[bytes]]:
    values = {"layout": layout.pieces(), "warnings": list(receipt.warnings)}
    if receipt.parameters:
        values["parameters"] = [redact.everywhere(_NO_CREDENTIALS.everywhere(receipt.parameters))]
    if metadata:
        values["metadata"] = [metadata]
    pieces = {name: list(map(to_json, each)) for name, each in values.items()}
    if earlier and earlier.recalled is receipt.recalled:  # As in every round of a tool loop.
        return pieces | {"recalled": [earlier.recalled_json]}
    return pieces | {"recalled": [to_json([hits.to_json(hit) for hit in receipt.recalled])]}


def _lacking(
    tx: Transaction, conversation: int, listed: set[int], first: int, earlier: Saved | None
) -> set[int]:
    """A conversation's pieces only go all at once. So if it has the `first`, it has all of the earlier window's."""
    if earlier:
        lacking = stored_receipts.missing(tx, conversation, [first, *listed - earlier.digests])
        if first not in lacking:
            return lacking
    return stored_receipts.missing(tx, conversation, listed)


def _figures(snapshot: Snapshot, client: Arrival) -> Json:
    receipt = snapshot.receipt
    return {
        "dialect": receipt.dialect,
        "budget": receipt.budget,
        "tokens": receipt.tokens,
        "parts": receipt.parts,
        "unchanged": receipt.unchanged,
        "full": receipt.full,
        "compaction": receipt.compaction,
        "no_recall": receipt.no_recall,
        "previous": receipt.previous,
        "at": receipt.at.isoformat(),
        "left_out": [[omission.what, omission.count, omission.tokens] for omission in receipt.left_out],
        "named": client.named,
        "alone": client.alone,
        "last_seq": client.last_seq,
        **({"links": list(client.links.items())} if client.links else {}),
        **({"excluded": snapshot.excluded} if snapshot.excluded else {}),
        **({"withheld": snapshot.withheld} if snapshot.withheld else {}),
        "window": [snapshot.scale, snapshot.forgotten, snapshot.stamp],
    }


def _redacted(blocks: set[str], redact: Redactor, text: str) -> str:
    """The window's own `blocks` are made of what is stored, which has been redacted."""
    return "".join(piece if piece in blocks else redact(piece) for _, piece in marks.split(text))


def _keepable(piece: Json) -> Json:
    """What a memory tool returned is left out: forgetting could not tell whose words are in it."""
    content = piece.get("content")
    if piece.get("role") == "user" and isinstance(content, list):
        kept = [
            unmarked(block, results=False) if block.get("type") == "tool_result" else block
            for block in content
        ]
        return {**piece, "content": kept}
    return unmarked(piece, results=False) if piece.get("role") == "tool" or "output" in piece else piece
