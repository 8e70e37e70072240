"""Add to a new turn what memory has for it: the standing profile, and quotes that bear on the message."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise

from backstory.metadata.filters import Filter
from backstory.notes import profile
from backstory.recall.engine import Engine, Exchange, Query, Shown, SourceKey
from backstory.records import Hit
from backstory.store.branches import Node
from backstory.store.spaces import Space
from backstory.window.frame import Frame
from backstory.window.layout import Addition, Layout, profile_block, recall_block

_QUERY_CHARACTERS = 4_000
_EXCHANGES = 3
_CITED_TOKENS = 4_000
_LEAST_QUOTE = 40
_NO_ROOM = "the budget left no room for it"
_NOTHING_NEW = "memory had nothing relevant enough that the window did not already hold"


@dataclass
class Recaller:
    engine: Engine
    spaces: Sequence[Space]
    own: int
    """The number of the first of `spaces`."""
    recorded: int
    """How many things `spaces` have ever recorded."""
    frame: Frame
    nodes: dict[int, Node]
    elsewhere: Set[SourceKey]
    """Sources that need no quote, besides the messages shown."""
    now: datetime
    recall_tokens: int
    profile_tokens: int
    gate: bool
    filter: Filter | None
    no_recall: str = "the turn was already under way, and recall is only added as it starts"
    """The reason to give if the window ends up with no quotes for this turn."""
    _has_read: bool = field(default=False, init=False)
    _read: Query | None = field(default=None, init=False)

    def add(self, layout: Layout, room: int) -> tuple[Layout, tuple[Hit, ...]]:
        self.no_recall = _NO_ROOM if self.recall_tokens else "recall was switched off for this request"
        if self._shows_everything(layout):  # As in a person's first chat, which then waits for no model.
            self.no_recall = _NOTHING_NEW if self.recall_tokens else self.no_recall
            return layout, ()
        if self.recall_tokens and self._query is None:
            self.no_recall = "the message is small talk, so memory was not searched"
        if not (self.recall_tokens or self.profile_tokens) or self._query is None:
            return layout, ()
        block = self._profile(layout, room)
        return self._recall(layout.adding(block), room - self.frame.cost_of(block))

    def barred(self, layout: Layout) -> bool:
        """Whether the layout shows what has since been withheld, hidden or switched off."""
        quoted = {key for a in layout.additions if a.part in ("profile", "recall") for key in a.sources}
        shown = "".join(a.text for a in layout.additions if a.part == "profile")
        if shown and not self.profile_tokens:
            return True
        spaces = self.spaces if any(number != self.own for number, _ in quoted) else self.spaces[:1]
        return bool(quoted) and any(self.engine.barred(space, quoted, shown) for space in spaces)

    def sources(self, layout: Layout, recalled: Sequence[Hit]) -> list[Hit]:
        """The sections that the window shows, from this turn or earlier, and that bear on the message."""
        shown = {key for a in layout.additions if a.part in ("knowledge", "recall") for key in a.sources}
        shown |= self.elsewhere
        hits = [hit for hit in recalled if hit.kind == "document"]
        if shown and self._query:
            query = replace(self._query, kind="document", among=shown)
            found = self.engine.gated(
                self.spaces,
                query,
                budget=_CITED_TOKENS,
                spare=_CITED_TOKENS,
                shown=Shown(),
                count=self.frame.meter.text,
            )
            hits = [*found.recall.hits, *hits]
        best: dict[tuple[str, str | None], Hit] = {}
        for hit in hits:
            best.setdefault((hit.source, hit.place), hit)
        return list(best.values())

    @property
    def _query(self) -> Query | None:
        # On Python 3.11 a `cached_property` has one lock for all instances, so every turn would wait for this one.
        if not self._has_read:
            self._read, self._has_read = self._read_message(), True
        return self._read

    def _read_message(self) -> Query | None:
        frame = self.frame
        asking = frame.parsed[frame.question]
        text = asking.words
        if len(text) > _QUERY_CHARACTERS:  # A question comes before a long paste or after it.
            text = f"{text[: _QUERY_CHARACTERS // 2]}\n{text[-_QUERY_CHARACTERS // 2 :]}"
        message = Query(text, self.now, filter=self.filter, speaker=asking.speaker)
        return self.engine.query_for(message, self._exchanges()) or (None if self.gate else message)

    def _exchanges(self) -> list[Exchange]:
        parsed, humans = self.frame.parsed, self.frame.humans[-_EXCHANGES - 1 :]
        # A chat may open with the assistant's own question.
        starts = [-1, *humans] if len(self.frame.humans) == 1 and humans[0] else humans
        return [
            Exchange(
                parsed[start].words if start >= 0 else "",
                next(
                    (m.text for m in reversed(parsed[start + 1 : end]) if m.origin == "assistant" and m.text),
                    "",
                ),
            )
            for start, end in pairwise(starts)
        ]

    def _shows_everything(self, layout: Layout) -> bool:
        others = self.recorded - bool(self.nodes)  # The conversation itself is one.
        return others <= len(self.nodes) and others <= len(self._whole(layout))

    def _whole(self, layout: Layout) -> list[Node]:
        return [
            self.nodes[p]
            for p in layout.shown(len(self.frame))
            if p in self.nodes and p not in layout.shortened
        ]

    def _held(self, layout: Layout) -> set[SourceKey]:
        nodes = self._whole(layout)
        return {(self.own, seq) for seq in {node.seq for node in nodes} | {node.lineage for node in nodes}}

    def _profile(self, layout: Layout, room: int) -> Addition | None:
        """Each person in a window gets one, from what the others' have left of the share."""
        frame, speaker = self.frame, self.frame.parsed[self.frame.question].speaker
        given = [a for a in layout.additions if a.part == "profile"]
        if any(not speaker or frame.parsed[a.at].speaker == speaker for a in given):
            return None
        held = self._held(layout) | {key for addition in given for key in addition.sources}
        share = self.profile_tokens - frame.cost_of(*given)
        budget = min(share, room // 2 - frame.cost_of(profile_block(frame.question, ())))
        if budget <= 0:
            return None
        facts = self.engine.facts(self.spaces[0], self.now, speaker, self.filter, budget)
        # Where the provider holds the history, it has the lines that were sent before, and needs no others for them.
        chosen = profile.choose([f for f in facts if f.key not in held], budget, frame.meter.text)
        chosen = [fact for fact in chosen if fact.key not in self.elsewhere]
        return profile_block(frame.question, chosen) if chosen else None

    def _recall(self, layout: Layout, room: int) -> tuple[Layout, tuple[Hit, ...]]:
        frame, today = self.frame, self.now.date()
        quoting = [a for a in layout.additions if a.part in ("profile", "recall")]
        shown = Shown(
            self._held(layout) | self.elsewhere,
            {key for addition in quoting for key in addition.sources},
            "\n".join(addition.text for addition in quoting),
        )
        replayed = frame.cost_of(*(a for a in quoting if a.part == "recall"))
        wrapping = frame.cost_of(recall_block(frame.question, None, today))
        room -= wrapping
        while self._query and (budget := min(self.recall_tokens, room)) > 0:
            spare = min(budget, max(self.recall_tokens - replayed, frame.nominal // 32))
            found = self.engine.gated(
                self.spaces,
                self._query,
                budget=budget,
                spare=spare,
                shown=shown,
                count=frame.meter.text,
                forced=not self.gate,
            )
            if not found.recall.hits:
                self.no_recall = _NO_ROOM if budget < _LEAST_QUOTE else _NOTHING_NEW
                break
            block = recall_block(frame.question, found, today)
            if (excess := frame.cost_of(block) - wrapping - room) <= 0:
                return layout.adding(block), found.recall.hits
            room = budget - excess  # Wrapping the quotes changed how they tokenize.
        return layout, ()
