"""Store the model's reply to a window. A reply never retires what a person said."""

from collections.abc import Sequence
from datetime import datetime

from backstory.chat import annotations, replies
from backstory.chat.dialects import Reply
from backstory.chat.parser import ParsedMessage
from backstory.records import Json, Message
from backstory.store import branches, conversations, messages, metadata
from backstory.store import receipts as stored_receipts
from backstory.store.branches import Node
from backstory.store.conversations import Tree
from backstory.store.receipts import ReceiptRow
from backstory.store.spaces import Space, Transaction
from backstory.window import intake, overlaps, snapshots


def record(space: Space, receipt: str, reply: Reply, now: datetime) -> list[Message] | None:
    """`None` if there is no such receipt, its request has been forgotten, or capture is now off."""
    parsed = replies.parse(reply, space.record.redact)
    with space.write(create=False) as tx:
        row = stored_receipts.get(tx, receipt)
        if row is None:
            return None
        tree = conversations.fetch(tx, [row.conversation])[row.conversation]
        [tip] = [node for node in branches.lineages(tx, [row.tip]) if node.conversation == tree.seq]
        if tip.forgotten or not conversations.is_captured(tx, tree):
            return None
        if row.figures.get("refused"):  # The caller sent it again, and it was answered.
            stored_receipts.amend(tx, row.number, {"refused": False})
        if reply.usage:
            snapshots.note_usage(tx, row.number, reply.usage, summed=reply.server_tools)
        if reply.id:
            stored_receipts.name_reply(tx, row.number, reply.id)
        parsed = annotations.beneath(messages.as_known(tx, parsed), _metadata(tx, row, tip))
        return [stored.message for stored in messages.fetch(tx, _store(tx, tree, tip, parsed, row, now))]


def note_refusal(space: Space, receipt: str) -> None:
    """Mark a receipt as that of a request which the provider refused."""
    with space.write(create=False) as tx:
        if row := stored_receipts.get(tx, receipt):
            stored_receipts.amend(tx, row.number, {"refused": True})


def _metadata(tx: Transaction, row: ReceiptRow, tip: Node) -> Json:
    """That of the call. If forgetting has blanked the receipt meanwhile, that of the message which is answered."""
    if row.lists is None:
        return metadata.fetch(tx, [tip.seq]).get(tip.seq, {})
    return next(iter(stored_receipts.pieces(tx, row, "metadata") if "metadata" in row.lists else ()), {})


def _store(
    tx: Transaction, tree: Tree, tip: Node, parsed: Sequence[ParsedMessage], row: ReceiptRow, now: datetime
) -> list[int]:
    """Store whatever part of the reply is not there already. Returns the `seq` of each of its messages."""
    later = [] if tip.head else branches.of_conversation(tx, tree.seq, after=tip.seq)
    later = overlaps.as_sent(later, overlaps.load(tx, tree.seq) if later else {})
    children = {(node.parent, node.fingerprint): node for node in later if node.depth is not None}
    known, rest = [], 0
    for position, message in enumerate(parsed):
        if not message.aside:
            if not (child := children.get((tip.seq, tx.vault.hash(message.identity)))):
                break
            tip, rest = child, position + 1
            known.append(child.seq)
    new = [] if known and all(message.aside for message in parsed[rest:]) else parsed[rest:]
    if not new and not tip.retired:
        return known
    if row.figures["named"] and not tip.head:
        _append_late(tx, conversations.ensure(tx, tree.name), tip, later, new, row, now)
    else:
        tree, _ = intake.open_end(tx, tree, tip, new, tree.name if row.figures["named"] else None)
        messages.append(tx, tree, new, now, receipt=row.number)
    return [*known, *range(tx.last_seq - len(new) + 1, tx.last_seq + 1)]


def _append_late(
    tx: Transaction,
    tree: Tree,
    tip: Node,
    later: Sequence[Node],
    new: Sequence[ParsedMessage],
    row: ReceiptRow,
    now: datetime,
) -> None:
    """Store a reply to a message that is no longer the last of its conversation."""
    nodes = branches.of_conversation(tx, tree.seq)
    by_seq = {node.seq: node for node in nodes}
    # A reply that `add` stored after the window was built belongs to some other turn.
    answers = [
        by_seq[node.seq]
        for node in later
        if node.parent == tip.seq and node.origin != "user" and node.depth is not None
        if node.receipt is not None or node.seq <= row.figures.get("last_seq", node.seq)
    ]
    parent = next((answer.parent for answer in answers if not answer.retired), tip.seq)
    others = {node.seq for node in later if node.parent != by_seq[node.seq].parent} - {a.seq for a in answers}
    displaced = branches.leaving(nodes, parent)

    links: overlaps.Links = {}
    if not any(node.origin == "user" or node.seq in others for node in displaced):
        branches.switch(tx, tree.seq, parent)
        head = None
    elif tip.origin == "assistant" and not new:
        return  # An earlier version of a reply, recorded again.
    elif any(not answer.retired for answer in answers):
        # The chat has gone on from another reply. This one waits on a branch until a client continues it.
        parent, head = tip.seq, tree.head
    else:
        parent, links = overlaps.rejoin(tx, tree, tip)
        head = None
    messages.append(tx, tree._replace(head=parent), new, now, receipt=row.number)
    if head is not None:
        branches.switch(tx, tree.seq, head)
    overlaps.save(tx, row, links | overlaps.first_link(tx, new, tip.seq, parent))
