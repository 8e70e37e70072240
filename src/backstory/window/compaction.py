"""Rewrite a window's prefix: cut old turns, shorten tool output and strip thinking. Nothing here does I/O."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from backstory.chat import controls
from backstory.chat.controls import Control
from backstory.errors import BudgetError
from backstory.notes.summaries import Line
from backstory.text import tokens
from backstory.text.codec import to_json
from backstory.window.frame import Frame
from backstory.window.layout import Addition, Layout, Standing, standing_block, summary_block

Summariser = Callable[[Sequence[Line], Sequence[int], int], Sequence[Line]]
"""From the summary so far, the positions newly cut and a number of tokens, makes the next summary."""

_SUMMARY_SHARE = 0.1
_SUMMARY_MOST = 1_500
# A follow-up makes no sense without the turn before it, so that one may stay even if it passes half.
_PREVIOUS_TURN_SHARE = 0.75
_CHECKSUM_TOKENS = 4
_CONTROLS_SHARE = 0.25


def compact(
    frame: Frame,
    previous: Layout,
    standing: Sequence[Standing],
    summarise: Summariser,
    *,
    overflow: bool,
    fresh: bool,
) -> Layout:
    """Rewrite the prefix: drop old recalls, move the rules to the front and, on overflow, cut to about half.

    A `fresh` turn chooses its profile anew. In the middle of a turn, the old one stays if there is room.
    """
    rules = [item for item in standing if item.part == "rules"]
    recall = [a for a in previous.additions if a.part == "recall" and a.at >= frame.question]
    profile = [a._replace(at=frame.question) for a in previous.additions if a.part == "profile" and not fresh]
    recall = [*profile, *recall]
    base = replace(previous, additions=(), controls=(), bare_through=frame.tip)
    allowance = min(int(frame.room * _SUMMARY_SHARE), _SUMMARY_MOST)
    line = frame.cost_of(summary_block(0, previous.hidden + len(frame), ())) + _CHECKSUM_TOKENS
    room = frame.room - frame.cost_of(*standing_blocks(0, standing), *recall)
    layout = _cut(frame, base, room, allowance + line, overflow)
    if kept := _controls(frame, layout):
        layout = _cut(frame, base, room - sum(map(frame.cost, kept)), allowance + line, overflow)
        kept = _controls(frame, layout)
    settings = [p for p in kept if controls.kind(frame.parsed[p]) != Control.INSTRUCTION]

    shown = layout.shown(len(frame))
    front = next(position for position in frame.humans if position >= layout.start)
    newly_cut = sorted(set(base.shown(len(frame))) - set(shown))
    layout = replace(layout, hidden=previous.hidden + len(newly_cut))
    notice = line if layout.hidden else 0

    # When room is short, tool output is shortened first, and then what is optional goes.
    for wanted, extra, staying, spare in (
        (standing, recall, kept, notice + allowance * bool(notice)),
        (rules, [], kept, notice),
        (rules, [], kept, 0),
        (rules, [], settings, 0),
    ):
        layout = replace(layout, controls=tuple(staying))
        fitted = layout.adding(*standing_blocks(front, unspoken(frame, layout, wanted)), *extra)
        if frame.left(fitted) < min(spare, notice):
            # The turn that is being answered should keep its thinking, if nothing before it has changed.
            thinking = _shorten(frame, settle(frame, previous, fitted, rewritten=False), spare)
            fitted = thinking if frame.left(thinking) >= spare else _shorten(frame, fitted, spare)
        if frame.left(fitted) >= min(spare, notice):
            break
    else:
        raise BudgetError(_shortfall(frame, fitted))

    if not layout.hidden:
        return fitted
    left = frame.left(fitted)
    lines = list(summarise(previous.summary, newly_cut, min(allowance, left - notice)))
    while frame.cost_of(block := summary_block(front, layout.hidden, lines)) > left:
        if not lines:
            return replace(fitted, summary=())
        lines.remove(min(lines, key=lambda kept: kept.weight))
    additions = sorted([*fitted.additions, block], key=lambda addition: addition in recall)
    return replace(fitted, additions=tuple(additions), summary=tuple(lines))


def settle(frame: Frame, previous: Layout, layout: Layout, *, rewritten: bool) -> Layout:
    """Strip thinking if something before it has changed, as its signature covers all that, or to make room."""
    signed = [p for p in frame.thinking if p > previous.bare_through]
    changed = first_change(frame, previous, layout) if signed and not rewritten else 0
    stale = signed and not {p for p in signed if p >= changed}.isdisjoint(layout.shown(len(frame)))
    kept = replace(layout, bare_through=previous.bare_through)
    if stale or frame.left(kept) < 0 <= frame.left(layout):
        kept = replace(layout, bare_through=frame.tip)
    return replace(kept, tip=frame.tip)


def first_change(frame: Frame, previous: Layout, layout: Layout) -> int:
    """The first position at which two layouts differ."""
    differences = set(previous.shown(len(frame))) ^ set(layout.shown(len(frame)))
    differences |= {addition.at for addition in set(previous.additions) ^ set(layout.additions)}
    differences |= {at for at, _ in previous.shortened.items() ^ layout.shortened.items()}
    return min(differences, default=len(frame))


def _cut(frame: Frame, layout: Layout, room: int, summary: int, overflow: bool) -> Layout:
    """The longest end of the window that fits the target, and at least the request and its last round."""
    shown = set(layout.shown(len(frame)))
    rest = [*accumulate(reversed(frame.costs(layout)))][::-1]
    target = room // 2 if overflow else room
    if rest[0] + summary * bool(layout.hidden) <= target:
        return layout
    target = room // 2 - summary

    seams = [position for position in frame.seams if position in shown]
    turns = [position for position in seams if frame.parsed[position].origin == "user"] or [layout.start]
    rounds = [position for position in seams if position > frame.question]
    start = next((position for position in turns if rest[position] <= target), turns[-1])
    if start == turns[-1] and len(turns) > 1 and rest[turns[-2]] <= room * _PREVIOUS_TURN_SHARE - summary:
        start = turns[-2]
    gap = layout.gap if layout.gap and layout.gap[0] > start else None
    if start == turns[-1] and rest[start] > target and len(rounds) > 1:
        request = rest[start] - rest[rounds[0]]
        resume = next((position for position in rounds if request + rest[position] <= target), rounds[-1])
        if resume > rounds[0]:
            gap = (gap[0] if gap else rounds[0], resume)
    cut = replace(layout, start=start, gap=gap)
    kept = set(cut.shown(len(frame)))
    return replace(cut, shortened={at: size for at, size in layout.shortened.items() if at in kept})


def _controls(frame: Frame, layout: Layout) -> list[int]:
    """The control items to keep from the cut turns: the latest compaction, and others within their share."""
    cut = sorted(set(range(len(frame))).difference(layout.shown(len(frame))))
    kinds = {p: kind for p in cut if (kind := controls.kind(frame.parsed[p]))}
    distinct = sorted({to_json(frame.messages[p]): p for p in kinds}.values())
    compactions, settings, instructions = ([p for p in distinct if kinds[p] == kind] for kind in Control)
    # The earliest instructions tend to be the lasting ones, and the latest the current ones.
    from_both_ends = dict.fromkeys(
        p for pair in zip(instructions[::-1], instructions, strict=True) for p in pair
    )
    kept, left = compactions[-1:], frame.room * _CONTROLS_SHARE
    for position in [*reversed(settings), *from_both_ends]:
        if frame.cost(position) <= left:
            kept.append(position)
            left -= frame.cost(position)
    return sorted(kept)


def _shorten(frame: Frame, layout: Layout, spare: int) -> Layout:
    """Cut every tool result to the same, greatest length that leaves `spare` tokens, or else to nothing."""
    results = [position for position in layout.shown(len(frame)) if frame.parsed[position].origin == "tool"]

    def within(characters: int) -> Layout:
        shorter = [p for p in results if frame.cost(p, characters=characters) < frame.cost(p)]
        return replace(layout, shortened=dict.fromkeys(shorter, characters))

    lengths = range(max(frame.budget * tokens.MOST_CHARACTERS, 1)) if results else range(0)
    too_long = bisect_left(lengths, True, key=lambda characters: frame.left(within(characters)) < spare)
    return within(max(too_long - 1, 0))


def unspoken(frame: Frame, layout: Layout, standing: Sequence[Standing]) -> list[Standing]:
    shown = set(layout.shown(len(frame)))
    return [item for item in standing if shown.isdisjoint(item.spoken)]


def standing_blocks(at: int, standing: Sequence[Standing]) -> tuple[Addition | None, ...]:
    return standing_block(at, "rules", standing), standing_block(at, "knowledge", standing)


def _shortfall(frame: Frame, layout: Layout) -> str:
    parts = [
        name
        for name, present in (
            ("the system prompt", frame.history.leading or frame.history.system),
            ("the tools", frame.tools),
            ("the rules", layout.additions),
            ("the control items", layout.controls),
            ("the new message", True),
            ("its last tool round", frame.newest > frame.question),
        )
        if present
    ]
    subject = f"{', '.join(parts[:-1])} and {parts[-1]} need" if len(parts) > 1 else f"{parts[0]} needs"
    return (
        f"{subject} {frame.budget - frame.left(layout):,} tokens, but the budget is {frame.budget:,}; "
        "raise budget or shorten the message"
    )
