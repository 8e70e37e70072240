"""One call of `Memory.context`. Start reading at `build`, which names each step and its module."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from backstory import times
from backstory.chat import annotations, replies
from backstory.chat.parse_cache import ParseCache
from backstory.errors import BackstoryWarning, StoreError
from backstory.notes import summaries
from backstory.notes.llm import condenser
from backstory.notes.rules.cache import RuleCache
from backstory.notes.summaries import Line
from backstory.recall.engine import Engine
from backstory.records import Message, Omission, Receipt
from backstory.store import branches, conversations, messages, speech
from backstory.store import receipts as stored_receipts
from backstory.text import tokens
from backstory.window import (
    exclusions,
    inputs,
    intake,
    meter,
    overlaps,
    planner,
    receipts,
    recorder,
    saver,
    screening,
    snapshots,
)
from backstory.window.context import Context
from backstory.window.continuations import Continuations
from backstory.window.frame import Frame
from backstory.window.latest import Latest
from backstory.window.layout import Layout
from backstory.window.planner import Plan
from backstory.window.recaller import Recaller
from backstory.window.request import WindowRequest
from backstory.window.snapshots import Snapshot, SnapshotCache

_ATTEMPTS = 20
_NEARLY_FULL = 0.6


@dataclass(frozen=True)
class Builder:
    """What all of a store's windows share."""

    engine: Engine
    counter: tokens.Counter | None
    """The caller's token counter, which is trusted as it is."""
    condenses: bool
    """Whether a language model prepares summaries."""
    cache: SnapshotCache
    reads: overlaps.HistoryReads = field(default_factory=overlaps.HistoryReads)
    parses: ParseCache = field(default_factory=ParseCache)
    continuations: Continuations = field(default_factory=Continuations)
    rules: RuleCache = field(default_factory=RuleCache)
    latest: Latest = field(default_factory=Latest)

    def drop_text(self) -> None:
        """Call whenever anything is deleted."""
        self.parses.clear()
        self.rules.clear()
        self.latest.clear()


def build(builder: Builder, request: WindowRequest) -> Context:
    for _ in range(_ATTEMPTS):
        steps = _Steps(builder, request)
        placement = steps.store_new_messages()  # intake.py
        steps.drop_messages(placement)  # exclusions.py
        steps.screen()  # screening.py
        steps.load_inputs()  # inputs.py
        plan = steps.plan()  # planner.py, recaller.py
        snapshot = steps.render(plan)  # frame.py, receipts.py
        if steps.save(snapshot):  # saver.py
            return steps.context(snapshot.receipt, plan)  # The reply goes to recorder.py.
    raise StoreError("things kept being forgotten while the window was built; try again")


class _Steps:
    """One attempt at a window. Positions are in the frame: the caller's messages, less any that are dropped."""

    def __init__(self, builder: Builder, request: WindowRequest) -> None:
        self.builder, self.request = builder, request
        self.space, self.history = request.spaces[0], request.history

    def store_new_messages(self) -> intake.Placement:
        request, parsed = self.request, self.request.history.parsed
        placement, self.recording = intake.UNPLACED, False
        self.excluded: dict[int, branches.Node] = {}
        if request.mode == "off":
            self.history = replace(self.history, parsed=speech.for_window(None, parsed))
        else:
            # The receipt's write follows within this call, and one wait for the disk serves both.
            with self.space.write(synced=False) if request.mode == "on" else self.space.read() as tx:
                parsed = messages.as_known(tx, parsed)
                self.history = replace(self.history, parsed=speech.for_window(tx, parsed))
                placement = intake.place(
                    tx,
                    parsed,
                    request.conversation,
                    request.now,
                    self.builder.continuations,
                    whole=request.trim,
                )
                self.recording = request.mode == "on" and conversations.is_captured(tx, placement.tree)
                if self.recording:
                    placement = intake.store(
                        tx, parsed, placement, request.conversation, request.now, request.added
                    )
                self.excluded = exclusions.turns(tx, placement.nodes, request.filter)
                self.epoch, self.last_seq = (tx.space, tx.epoch), tx.last_seq
        return placement

    def drop_messages(self, placement: intake.Placement) -> None:
        """Leave out the forgotten and the filtered messages, and number the rest."""
        request, parsed = self.request, self.history.parsed
        # The question always goes out. If it is itself a forgotten one, it leaves no trace here.
        question = next((p for p in reversed(range(len(parsed))) if parsed[p].origin == "user"), 0)
        self.recording &= all(position < question for position in placement.forgotten)
        self.filtered_turns = intake.with_replies(parsed, set(self.excluded))
        dropped = {
            p
            for p in placement.forgotten | (self.filtered_turns if request.thread else set())
            if p < question
        }
        self.kept = [p for p in range(len(parsed)) if p not in dropped]
        self.forgotten, self.filtered = len(dropped & placement.forgotten), len(dropped - placement.forgotten)
        self.nodes = {index: placement.nodes[p] for index, p in enumerate(self.kept) if p in placement.nodes}
        self.stored = placement.nodes.keys()
        self.tree, self.links = placement.tree, placement.links
        self.conversation = request.conversation or (self.tree and self.tree.name) or conversations.new_name()
        tip = next(index for index in reversed(range(len(self.kept))) if not parsed[self.kept[index]].aside)
        self.turn = range(min(question - len(dropped), tip), tip + 1)

    def screen(self) -> None:
        if self.request.mode != "off":
            self.history, removed = screening.screen(self.request.spaces, self.history, self.stored)
            self.forgotten += removed

    def load_inputs(self) -> None:
        request, history = self.request, self.history
        self.inputs = inputs.NOTHING
        if request.mode != "off":
            options = [request.budget, request.recall, history.dialect.name, request.now.date().isoformat()]
            options += [] if request.profile is None and request.gate else [request.profile, request.gate]
            knowledge = planner.standing_share(request.budget)
            speakers = {m.speaker for m in history.parsed if m.speaker and m.origin == "user"}
            options += [*speakers] if len(speakers) == 1 else []  # Two people may open with the same words.
            self.inputs = inputs.load(
                request.spaces,
                self.nodes,
                self.turn,
                self.conversation,
                options,
                request.now,
                knowledge,
                speakers,
                request.filter,
                self.builder.rules,
                self.builder.latest,
            )
        self.cache_key: Hashable = None
        if not self.recording:
            keys = inputs.cache_keys(self.space, request.conversation, [history.parsed[p] for p in self.kept])
            self.inputs, self.cache_key = inputs.with_cached(self.inputs, self.builder.cache, keys), keys[-1]
        self.delivered = (
            set() if request.trim or self.tree is None else inputs.delivered(self.space, self.tree.seq)
        )
        counter = meter.Meter(history.dialect, self.builder.counter or tokens.count, self._scale())
        self.frame = Frame(history, self.kept, counter, request.budget)
        if request.stretch:
            earlier = (self.inputs.previous and self.inputs.previous.layout) or Layout()
            self.frame.budget = request.stretch.budget(self.frame, self.frame.cost_of(*earlier.additions))
        self.keys = snapshots.lasting_keys(self.nodes, len(self.frame))

    def plan(self) -> Plan:
        frame, request = self.frame, self.request
        previous, forced = self._previous_layout()
        rules = planner.within_share(frame, [[rule] for rule in self.inputs.rules])
        documents = planner.within_share(frame, self.inputs.libraries)
        self.standing = sorted(rules, key=lambda rule: rule.key) + documents
        self.recaller = None if request.mode == "off" else self._recaller()
        return planner.plan(
            frame,
            previous,
            [item for item in self.standing if item.key not in self.delivered],
            self.recaller,
            self._summarise,
            forced=forced,
            trim=request.trim,
        )

    def render(self, plan: Plan) -> Snapshot:
        dropped = [Omission("forgotten", self.forgotten, 0), Omission("filtered", self.filtered, 0)]
        receipt, digests = receipts.make(
            self.frame, self.inputs, self.standing, plan, self.conversation, dropped, self.request.now
        )
        reason, parameters = (
            self.recaller.no_recall if self.recaller else "memory was off",
            self.request.parameters,
        )
        receipt = replace(
            receipt,
            no_recall=None if receipt.recalled else reason,
            parameters=parameters(receipt.tokens) if parameters else {},
        )
        layout = plan.layout.renamed(self.keys)
        return Snapshot(
            receipt,
            layout,
            digests,
            self.frame.meter.scale,
            self.forgotten,
            self.inputs.stamp,
            excluded=exclusions.digest(self.excluded.values()),
            withheld=self._withheld_digest(plan.layout),
        )

    def save(self, snapshot: Snapshot) -> bool:
        """False if something was forgotten meanwhile, so that the window must be built again."""
        if not self.recording or self.tree is None:
            self.builder.cache.put(self.cache_key, snapshot)
            return True
        showing = {space for a in (snapshot.layout or Layout()).additions for space, _ in a.sources}
        own = self.epoch[0]
        others = {space: epoch for space, epoch in self.inputs.epochs.items() if space in showing - {own}}
        with self.space.write(create=False, holding={own, *others} if others else ()) as tx:
            if (tx.space, tx.epoch) != self.epoch or (
                others and not stored_receipts.unchanged_since(tx, others)
            ):
                return False
            tip = self.nodes[self.frame.tip]
            client = saver.Arrival(
                named=self.request.conversation is not None,
                alone=len(self.nodes) == 1 and bool(tip.depth),
                last_seq=self.last_seq,
                links=self.links,
                metadata=self.request.metadata,
            )
            if self.builder.condenses and snapshot.receipt.full > _NEARLY_FULL * self.request.lasting_budget:
                condenser.request(tx, self.tree.seq, tip.seq)
            redact, latest = self.space.record.redact, self.builder.latest
            saver.save(tx, snapshot, self.tree.seq, tip.lineage, redact, client, latest)
            if not self.forgotten:  # Inside the write, so that no deletion comes in between.
                self.builder.parses.keep(self.history.cacheable)
        return True

    def context(self, receipt: Receipt, plan: Plan) -> Context:
        for warning in receipt.warnings:
            warnings.warn(warning, BackstoryWarning, stacklevel=4)
        # Applications append to `context.messages`, which must not change the receipt.
        body, name = receipt.request or {}, self.request.history.dialect.messages_field
        sent = list(body[name])
        sources = partial(self.recaller.sources, plan.layout, receipt.recalled) if self.recaller else list
        record, lost = partial(self._record, receipt.id), self.frame.lost_from_turn(plan.layout)
        return Context(
            body | {name: sent}, sent, receipt.tokens, receipt, record, sources, _lost_from_turn=lost
        )

    def _scale(self) -> float:
        previous, dialect = self.inputs.previous, self.request.history.dialect
        if self.builder.counter:
            return 1.0
        if previous is None or previous.receipt.dialect != dialect.name:
            return dialect.scale
        # Where the provider holds the history or runs tools, it counts more than we sent.
        if previous.summed or not self.request.trim:
            return previous.scale
        return meter.learn(previous.scale, previous.receipt.tokens, previous.receipt.usage)

    def _previous_layout(self) -> tuple[Layout, str | None]:
        """The layout to grow from, and any reason why its prefix cannot stand."""
        previous = self.inputs.previous
        if (previous and previous.layout is None) or self.forgotten > (previous.forgotten if previous else 0):
            return Layout(), "something in it was forgotten"
        if previous is None or previous.layout is None:
            return Layout(), None
        if inputs.taken_back(self.request.spaces, self.inputs, self.tree and self.tree.seq):
            return Layout(), "something in it was taken back"
        layout = previous.layout.renamed({key: position for position, key in self.keys.items()})
        if self._is_filtered_out(previous, layout):
            return Layout(), "the filters leave out something in it"
        if self._withheld_digest(layout) != previous.withheld:
            return Layout(), "something in it was withheld or hidden"
        cut = layout.start or layout.gap or layout.shortened
        if cut and self.request.lasting_budget > previous.receipt.budget and self.frame.left(Layout()) >= 0:
            return Layout(), "the budget was raised"
        return layout, None

    def _is_filtered_out(self, previous: Snapshot, layout: Layout) -> bool:
        request, last = self.request, self.kept[layout.tip] if layout.tip >= 0 else -1
        excluded = exclusions.digest(node for position, node in self.excluded.items() if position <= last)
        if (request.thread or layout.summary) and excluded != previous.excluded:
            return True
        return exclusions.quoted_in(layout, request.spaces, request.filter)

    def _withheld_turns(self) -> set[int]:
        seqs = self.builder.engine.withheld_seqs(self.space) if self.nodes else set()
        return {p for p, node in self.nodes.items() if node.seq in seqs or node.lineage in seqs}

    def _withheld_digest(self, layout: Layout) -> int:
        turns = self._withheld_turns() if layout.summary else set()
        return exclusions.digest(self.nodes[p] for p in turns.difference(layout.shown(len(self.frame))))

    def _recaller(self) -> Recaller:
        request, own = self.request, self.inputs.space
        return Recaller(
            engine=self.builder.engine,
            spaces=request.spaces,
            own=own,
            recorded=self.inputs.recorded,
            frame=self.frame,
            nodes=self.nodes,
            elsewhere={
                *((own, seq) for seq in self.inputs.beyond),
                *(s.key for s in self.standing),
                *self.delivered,
            },
            now=request.now,
            recall_tokens=request.recall_tokens,
            profile_tokens=request.profile_tokens if self.inputs.profile else 0,
            gate=request.gate,
            filter=request.filter,
        )

    def _summarise(self, earlier: Sequence[Line], cut: Sequence[int], budget: int) -> list[Line]:
        barred = self._withheld_turns() | {p for p, at in enumerate(self.kept) if at in self.filtered_turns}
        cut = [p for p in cut if p not in barred]
        said = [(self.nodes[p].seq if p in self.nodes else None, self.frame.parsed[p]) for p in cut]
        prepared = []
        if self.tree:
            with self.space.read() as tx:
                on_branch = {node.seq for p, node in self.nodes.items() if p not in barred}
                prepared = condenser.prepared(tx, self.tree.seq, [seq for seq, _ in said if seq], on_branch)
        return summaries.summarise(earlier, summaries.lines(said, prepared), budget, self.frame.meter.text)

    def _record(self, receipt: str, given: object) -> list[Message]:
        reply, now = replies.read(given), times.now() if self.request.live else self.request.now
        if self.recording:
            if (recorded := recorder.record(self.space, receipt, reply, now)) is not None:
                return recorded
        elif reply.usage:
            self.builder.cache.note_usage(self.cache_key, reply.usage, summed=reply.server_tools)
        parsed = replies.parse(reply, self.space.record.redact)
        return messages.unrecorded(annotations.beneath(parsed, self.request.metadata), self.conversation, now)
