"""`Frame`: the caller's messages, with where they may be cut, what they cost, and how a layout renders them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from backstory.chat import controls, trims
from backstory.chat.history import History
from backstory.chat.parser import ParsedMessage
from backstory.records import Json
from backstory.window.layout import Addition, Layout
from backstory.window.meter import PER_REQUEST, Meter

# The blank line after a block, and what a tokenizer may do differently at the join; or a message of its own.
_PER_ADDITION = 8


class Frame:
    def __init__(self, history: History, positions: Sequence[int], meter: Meter, budget: int) -> None:
        self.history = history
        self.meter = meter
        self.budget = budget
        self.nominal = budget
        """What the shares of rules and recall are taken from, even if the budget is then stretched."""
        self.messages: list[Json] = [history.messages[position] for position in positions]
        self.parsed: list[ParsedMessage] = [history.parsed[position] for position in positions]
        self.system = PER_REQUEST + sum(map(meter.message, history.leading)) + meter.content(history.system)
        self.tools = meter.tools(history.tools)
        self.humans = [position for position, message in enumerate(self.parsed) if message.origin == "user"]
        self.question = self.humans[-1] if self.humans else -1
        """The position of the person's latest message; -1 if the provider holds it."""
        self._whole = meter.messages(self.messages, history.memos)
        self.thinking = {
            position
            for position, message in enumerate(self.messages)
            if isinstance(message.get("content"), list) and trims.without_thinking(message) is not message
        }
        """The positions of the messages that hold a model's thinking."""
        self._trimmed_costs: dict[tuple[int, bool, int | None], int] = {}

    def __len__(self) -> int:
        return len(self.messages)

    @property
    def room(self) -> int:
        """What the budget leaves for messages."""
        return self.budget - self.system - self.tools

    @property
    def newest(self) -> int:
        """The last message from a person or a tool."""
        carriers = (p for p in reversed(range(len(self))) if self.parsed[p].origin in ("user", "tool"))
        return next(carriers, 0)

    @property
    def tip(self) -> int:
        return next(p for p in reversed(range(len(self))) if not self.parsed[p].aside)

    @property
    def seams(self) -> list[int]:
        """The positions at which a human's turn or a round of the assistant's begins, with no call open."""
        answered = {result: p for p, message in enumerate(self.parsed) for result in message.results}
        asked = {call: p for p, message in enumerate(self.parsed) for call in message.calls}
        seams, open_until, before = [], -1, None
        for position, message in enumerate(self.parsed):
            begins = message.origin == "user" or (message.origin == "assistant" and before != "assistant")
            if begins and position > open_until:
                seams.append(position)
            # Some servers reuse call ids. An earlier use is answered at once, so only the last is followed.
            ends = [answered.get(call, position) for call in message.calls if asked[call] == position]
            open_until = max([open_until, *ends])
            before = before if message.origin == "application" else message.origin
        return seams

    def lost_from_turn(self, layout: Layout) -> int:
        """The tokens of the current turn's tool rounds that a layout leaves out."""
        shown = self.costs(replace(layout, bare_through=-1))
        return sum(self._whole[self.question + 1 :]) - sum(shown[self.question + 1 :])

    def cost(self, position: int, *, bare: bool = False, characters: int | None = None) -> int:
        if characters is None and not (bare and position in self.thinking):
            return self._whole[position]
        key = (position, bare, characters)
        if key not in self._trimmed_costs:
            message = self._trimmed(*key)
            self._trimmed_costs[key] = self.meter.message(message) if message else 0
        return self._trimmed_costs[key]

    def costs(self, layout: Layout) -> list[int]:
        """By position: what a layout shows of each message costs, without the blocks that it carries."""
        costs = [0] * len(self)
        for first, end in layout.runs(len(self)):
            costs[first:end] = self._whole[first:end]
        for p in self.thinking.union(layout.shortened):
            if costs[p]:
                costs[p] = self.cost(p, bare=p <= layout.bare_through, characters=layout.shortened.get(p))
        return costs

    def cost_of(self, *additions: Addition | None) -> int:
        return sum(self.meter.text(addition.text) + _PER_ADDITION for addition in additions if addition)

    def left(self, layout: Layout) -> int:
        """What remains of the budget; negative if the layout overflows."""
        return self.room - sum(self.costs(layout)) - self.cost_of(*layout.additions)

    def render(self, layout: Layout) -> list[tuple[Json, int]]:
        """The messages to send after the system prompt, each with its cost."""
        carried = defaultdict(list)
        for addition in layout.additions:
            carried[addition.at].append(addition)
        dialect, costs = self.history.dialect, self.costs(layout)
        changed = self.thinking.union(layout.shortened, layout.controls, carried)
        rendered: list[tuple[Json, int]] = []
        kept: list[tuple[Json, int]] = []
        for position in layout.shown(len(self)):
            if position not in changed:
                rendered.append((self.messages[position], costs[position]))
                continue
            message = self._trimmed(position, position <= layout.bare_through, layout.shortened.get(position))
            if message is None:
                continue
            if position in layout.controls:
                control = controls.without_calls(self.parsed[position], message), costs[position]
                (kept if position < layout.start else rendered).append(control)
                continue
            if position not in carried:
                rendered.append((message, costs[position]))
                continue
            cost = costs[position] + self.cost_of(*carried[position])
            text = "\n\n".join(addition.text for addition in carried[position])
            if self.parsed[position].origin == "user":
                rendered.append((dialect.prepend(message, text), cost))
            else:
                rendered += zip(dialect.append(message, text), (cost, 0), strict=False)
        return dialect.with_controls(kept, rendered)

    def _trimmed(self, position: int, bare: bool, characters: int | None) -> Json | None:
        message = self.messages[position]
        if characters is not None:
            return trims.shortened(message, characters, self.parsed[position].digest)
        return trims.without_thinking(message) if bare else message
