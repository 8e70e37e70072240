"""Render a plan as the provider's request, and make its receipt: the tokens by part, and what was left out."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from operator import eq

from backstory.records import Omission, Receipt
from backstory.window import planner, snapshots
from backstory.window.frame import Frame
from backstory.window.inputs import Inputs
from backstory.window.layout import Layout, Standing
from backstory.window.planner import Plan


def make(
    frame: Frame,
    inputs: Inputs,
    standing: Sequence[Standing],
    plan: Plan,
    conversation: str,
    dropped: Sequence[Omission],
    now: datetime,
) -> tuple[Receipt, list[int]]:
    """The receipt, and the digests of its request's pieces."""
    history, previous, layout = frame.history, inputs.previous, plan.layout
    rendered = frame.render(layout)
    request = history.dialect.request(
        [*history.leading, *(m for m, _ in rendered)], history.system, history.tools
    )
    digests = snapshots.digests(
        inputs.vault, snapshots.request_pieces(request, history.dialect), history.memos
    )
    opening = [frame.meter.message(message) for message in history.leading]
    costs = [frame.system + frame.tools - sum(opening), *opening, *(cost for _, cost in rendered)]
    unchanged = sum(takewhile(bool, map(eq, digests, previous.digests if previous else [])))

    stated = {item.key for item in standing}
    excess = [rule for rule in inputs.rules if rule.key not in stated]
    left_out = [
        *_omissions(frame, plan.previous, layout),
        *dropped,
        Omission("rules", len(excess), sum(frame.meter.text(rule.text) for rule in excess)),
    ]
    recalled = plan.recalled
    if previous and any(a.part == "recall" and a.at == frame.question for a in layout.additions):
        recalled = (
            recalled or previous.receipt.recalled
        )  # In a retry or a tool loop, the turn's recall stands.
    receipt = Receipt(
        id=f"r{secrets.token_hex(8)}",
        conversation=conversation,
        at=now,
        dialect=history.dialect.name,
        budget=frame.budget,
        tokens=sum(costs),
        parts=_parts(frame, layout),
        unchanged=sum(costs[:unchanged]),
        full=frame.budget - frame.left(Layout()),
        request=request,
        recalled=recalled,
        left_out=tuple(omission for omission in left_out if omission.count),
        compaction=plan.compaction,
        warnings=(_crowded(excess, inputs.rules, frame.nominal),) if excess else (),
        previous=previous.receipt.id if previous else None,
    )
    return receipt, digests


def _crowded(excess: Sequence[Standing], rules: Sequence[Standing], budget: int) -> str:
    return (
        f"{len(excess):,} of {len(rules):,} rules do not fit their share of the window "
        f"({planner.standing_share(budget):,} tokens) and were left out; end some, or raise budget"
    )


def _parts(frame: Frame, layout: Layout) -> dict[str, int]:
    order = (
        "system",
        "tools",
        "rules",
        "knowledge",
        "profile",
        "summary",
        "history",
        "earlier recall",
        "recall",
        "message",
    )
    # A request's own framing is counted with the system prompt, if there is one.
    opening = "system" if frame.history.leading or frame.history.system else "message"
    tokens = dict.fromkeys(order, 0) | {opening: frame.system, "tools": frame.tools}
    costs, question = frame.costs(layout), max(frame.question, 0)
    tokens["history"] += sum(costs[:question])
    tokens["message"] += sum(costs[question:])
    for addition in layout.additions:
        replayed = addition.part == "recall" and addition.at < frame.question
        tokens["earlier recall" if replayed else addition.part] += frame.cost_of(addition)
    return {part: count for part, count in tokens.items() if count}


def _omissions(frame: Frame, previous: Layout, layout: Layout) -> list[Omission]:
    cut, costs = set(range(len(frame))).difference(layout.shown(len(frame))), frame.costs(layout)
    bare = [p for p in frame.thinking - cut if p <= layout.bare_through]
    recalls = [a for a in previous.additions if a.part == "recall" and a not in layout.additions]

    def saved(positions: Sequence[int]) -> int:
        return sum(frame.cost(p) - costs[p] for p in positions)

    return [
        Omission("messages", len(cut), sum(map(frame.cost, cut))),
        Omission("tool output", len(layout.shortened), saved(list(layout.shortened))),
        Omission("thinking", len(bare), saved(bare)),
        Omission("recalls", len(recalls), frame.cost_of(*recalls)),
    ]
