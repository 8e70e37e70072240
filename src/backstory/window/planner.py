"""Decide what a window shows: grow the previous one, recall for the question, and compact if need be."""

from collections.abc import Sequence
from dataclasses import dataclass

from backstory.notes.rules import rulebook
from backstory.records import Hit
from backstory.text.tokens import Counter
from backstory.window import compaction
from backstory.window.compaction import Summariser
from backstory.window.frame import Frame
from backstory.window.layout import Addition, Layout, Standing, standing_block
from backstory.window.recaller import Recaller

_STANDING_SHARE = 0.25
_LEAST_TOKENS = 200
# A model heeds a rule less once this many tokens lie between it and the question.
_FAR_TOKENS = 3_000


@dataclass(frozen=True)
class Plan:
    """The new window's layout, beside the one that it grew from."""

    previous: Layout
    layout: Layout
    recalled: tuple[Hit, ...]
    compaction: str | None


def standing_share(budget: int) -> int:
    """The tokens that rules may take, and that a knowledge base may take besides."""
    return max(int(budget * _STANDING_SHARE), _LEAST_TOKENS)


def recall_share(budget: int) -> int:
    return max(min(budget // 4, max(2_000, budget // 8), 4_000), min(budget // 2, _LEAST_TOKENS))


def profile_share(budget: int) -> int:
    return min(budget // 20, 500)


def within_share(frame: Frame, groups: Sequence[Sequence[Standing]]) -> list[Standing]:
    return fitting(groups, frame.nominal, frame.meter.text)


def fitting(groups: Sequence[Sequence[Standing]], budget: int, count: Counter) -> list[Standing]:
    """Take each group whole, in order, if it still fits the share."""
    left = standing_share(budget)
    taken: list[Standing] = []
    for group in groups:
        if (cost := sum(count(item.text) + 2 for item in group)) <= left:
            taken += group
            left -= cost
    return taken


def plan(
    frame: Frame,
    previous: Layout,
    standing: Sequence[Standing],
    recaller: Recaller | None,
    summarise: Summariser,
    *,
    forced: str | None,
    trim: bool,
) -> Plan:
    """`forced` is a reason to rewrite the prefix even if it fits. Without `trim`, nothing is ever cut."""
    question = frame.question
    # Adding to a turn whose tool rounds have begun would invalidate the thinking in them.
    fresh = question > previous.tip and all(p < question for p in frame.thinking)

    def with_recall(layout: Layout, room: int) -> tuple[Layout, tuple[Hit, ...]]:
        if not fresh:
            return layout, ()
        restated = _restated(frame, layout, standing, question)
        restated = restated if frame.cost_of(restated) <= room else None
        hits: tuple[Hit, ...] = ()
        if recaller:
            layout, hits = recaller.add(layout, room - frame.cost_of(restated))
        return layout.adding(restated), hits

    reason = forced or ("a rule or document no longer holds" if _withdrawn(previous, standing) else None)
    if not reason and fresh and recaller and recaller.barred(previous):
        reason = "something in it was withheld or hidden"
    if not trim or not reason:
        layout = _grow(frame, previous, standing)
        if not trim or frame.left(layout) >= 0:
            layout, hits = with_recall(layout, frame.budget)
            layout = compaction.settle(frame, previous, layout, rewritten=False)
            if not trim or frame.left(layout) >= 0:
                return Plan(previous, layout, hits, None)

    layout = compaction.compact(frame, previous, standing, summarise, overflow=not reason, fresh=fresh)
    layout, hits = with_recall(layout, frame.left(layout))
    layout = compaction.settle(frame, previous, layout, rewritten=bool(forced))
    cut = layout.hidden > previous.hidden or compaction.first_change(frame, previous, layout) <= previous.tip
    stripped = layout.bare_through > previous.bare_through
    return Plan(previous, layout, hits, reason or ("the window was full" if cut or stripped else None))


def _grow(frame: Frame, previous: Layout, standing: Sequence[Standing]) -> Layout:
    """The previous window and the new messages. What it lacks of `standing` goes into a person's new turn."""
    # During tool rounds it waits: some providers refuse text after a result, and the question is in the prefix.
    if frame.question <= previous.tip and frame.question != frame.newest:
        return previous
    present = {key for a in previous.additions if a.part in ("rules", "knowledge") for key in a.sources}
    lacking = compaction.unspoken(frame, previous, [item for item in standing if item.key not in present])
    return previous.adding(*compaction.standing_blocks(frame.question, lacking))


def _withdrawn(previous: Layout, standing: Sequence[Standing]) -> bool:
    """Whether the previous window states a rule or a document that no longer holds."""
    holding = {item.key for item in standing}
    return any(
        a.part in ("rules", "knowledge") and not holding.issuperset(a.sources) for a in previous.additions
    )


def _restated(frame: Frame, layout: Layout, standing: Sequence[Standing], question: int) -> Addition | None:
    """The rule that bears on the question, if it was last stated a long way back."""
    bearing = rulebook.bearing(
        [item.text for item in standing if item.part == "rules"], frame.parsed[question].words
    )
    rule = next((item for item in standing if item.text == bearing), None)
    if rule is None:
        return None
    stated = max([*rule.spoken, *(a.at for a in layout.additions if rule.key in a.sources)], default=0)
    between = sum(frame.costs(layout)[max(stated, 0) : max(question, 0)])
    return standing_block(question, "rules", [rule]) if between > _FAR_TOKENS else None
