"""Load the previous window, the rules and the documents."""

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from typing import Any

from backstory.chat.parser import ParsedMessage
from backstory.metadata.filters import Filter
from backstory.notes.rules import personal, rulebook
from backstory.notes.rules.cache import RuleCache
from backstory.projects import is_project
from backstory.recall.engine import SourceKey
from backstory.store import branches, sources, withdrawals
from backstory.store import receipts as stored_receipts
from backstory.store.branches import Node
from backstory.store.keys import Vault
from backstory.store.spaces import Space, Transaction
from backstory.text import tokens
from backstory.window import snapshots
from backstory.window.latest import Latest
from backstory.window.layout import Standing
from backstory.window.snapshots import Snapshot, SnapshotCache

_RECENT = 16  # The previous window nearly always ended at one of this many last messages.


@dataclass(frozen=True)
class Inputs:
    vault: Vault
    space: int
    epochs: dict[int, int]
    """Of the user's space and of each other one that it draws on."""
    stamp: list[Any]
    previous: Snapshot | None
    rules: list[Standing]
    """Those that matter most come first."""
    libraries: list[list[Standing]]
    """The documents of each included space that may be small enough to show whole."""
    beyond: list[int]
    """Messages that follow the list in its conversation, such as a reply that is being regenerated."""
    profile: bool = False
    """Whether the space's settings allow the standing profile."""

    @property
    def recorded(self) -> int:
        """How many things the spaces have ever recorded."""
        return sum(last_seq for states in self.stamp[1:] for *_, last_seq in states)


NOTHING = Inputs(Vault(bytes(64), encrypted=False), 0, {}, [], None, [], [], [])


def load(
    spaces: Sequence[Space],
    nodes: dict[int, Node],
    turn: range,
    conversation: str,
    options: list[Any],
    now: datetime,
    knowledge: int,
    speakers: Set[str],
    filter: Filter | None,
    cache: RuleCache,
    latest: Latest,
) -> Inputs:
    """`nodes` are the recorded messages by position, and `turn` runs from the question to the list's last one.

    `options` are the call's arguments, `knowledge` is a number of tokens, and `speakers` are those who are named.
    """
    states, libraries = [], []
    for space in spaces[1:]:
        with space.read() as tx:
            states.append(_state(tx))
            sections = sources.small_library(tx, knowledge * tokens.MOST_CHARACTERS, filter)
            libraries.append(
                [Standing("knowledge", (tx.space, s.seq), f"[{s.place}]\n{s.text}") for s in sections]
            )
    personal_rules = []
    if is_project(spaces[0].name):
        with spaces[0].read() as tx:
            own = [rule.note for rule in rulebook.in_force(tx, conversation, now)]
        personal_rules = personal.in_force(spaces[0], own, now)
        states += [[rule.space, rule.epoch, 0, rule.seq] for rule in personal_rules]
    with spaces[0].read() as tx:
        states.append(_state(tx))
        stamp = [[*options, tx.vault.hash(repr(filter))] if filter else options, states]
        rules, whose = cache.in_force(tx, conversation, now)
        cited = {seq for rule in rules for seq in rule.sources}
        positions = {
            seq: position
            for position, node in (nodes.items() if cited else ())
            if node.seq in cited or node.lineage in cited
            for seq in (node.seq, node.lineage)
        }
        standing = [
            Standing(
                "rules",
                (tx.space, rule.seq),
                _addressed(rule.note.text, whose.get(rule.seq)),
                tuple(positions[s] for s in rule.sources if s in positions),
                rulebook.is_spoken(rule.note),
            )
            for rule in rules
            if not speakers or rule.seq not in whose or whose[rule.seq] in speakers
        ]
        standing += [
            Standing("rules", (rule.space, rule.seq), rule.note.text, wish=wish)
            for rule in personal_rules
            if not (wish := rulebook.is_spoken(rule.note)) or tx.spoken_rules
        ]
        last = nodes[max(nodes)] if nodes else None
        beyond = (
            branches.of_conversation(tx, last.conversation, after=last.seq) if last and not last.head else []
        )
        epochs = {number: epoch for number, epoch, _, _ in states if number}
        previous = _previous_snapshot(tx, nodes, turn, stamp, latest)
        return Inputs(
            tx.vault,
            tx.space,
            epochs,
            stamp,
            previous,
            standing,
            libraries,
            [n.seq for n in beyond],
            tx.settings.profile,
        )


def _addressed(rule: str, speaker: str | None) -> str:
    return f"For replies to {' '.join(speaker.split())}: {rule}" if speaker else rule


def delivered(space: Space, conversation: int) -> set[SourceKey]:
    """What a provider that holds the history has: the messages and additions of the requests that it answered."""
    with space.read() as tx:
        nodes = branches.of_conversation(tx, conversation)
        answered = {node.parent for node in nodes if node.origin != "user"}
        said = {(tx.space, node.seq) for node in nodes if node.origin != "user" or node.seq in answered}
        return said | stored_receipts.delivered_in(tx, conversation)


def taken_back(spaces: Sequence[Space], inputs: Inputs, conversation: int | None) -> bool:
    """Whether the previous window quotes a message that has since been retired, or may summarise a withdrawn one."""
    previous = inputs.previous
    if not (previous and previous.layout and inputs.stamp) or _revisions(previous.stamp) == _revisions(
        inputs.stamp
    ):
        return False
    quoted = {key for a in previous.layout.additions if a.part in ("profile", "recall") for key in a.sources}
    for space in spaces if quoted else ():
        with space.read() as tx:
            if sources.gone(tx, {seq for number, seq in quoted if number == tx.space}):
                return True
    if not (previous.layout.summary and conversation):
        return False
    with spaces[0].read() as tx:
        return withdrawals.any_in(tx, conversation)


def _revisions(stamp: list[Any]) -> set[tuple[int, int]]:
    return {(number, revision) for states in stamp[1:] for number, _, revision, _ in states}


def _state(tx: Transaction) -> list[int]:
    return [tx.space, tx.epoch, tx.revision, tx.last_seq]


def _previous_snapshot(
    tx: Transaction, nodes: dict[int, Node], turn: range, stamp: list[Any], latest: Latest
) -> Snapshot | None:
    """The window that produced the latest reply in the list or, for a plain retry, the one being retried."""
    latest_first = sorted(nodes, reverse=True)
    for positions in (latest_first[:_RECENT], latest_first[_RECENT:]):
        built = stored_receipts.latest_by_tip(tx, [nodes[p].lineage for p in positions]) if positions else {}
        for position in positions:
            node = nodes[position]
            if node.lineage in built and (row := stored_receipts.fetch(tx, built[node.lineage])):
                snapshot = snapshots.load_snapshot(tx, row, latest, same_turn=position in turn)
                if position < turn[-1] or snapshot.stamp == stamp:
                    return snapshot
            if node.receipt is not None and (row := stored_receipts.fetch(tx, node.receipt)):
                return snapshots.load_snapshot(tx, row, latest, same_turn=position in turn)
    return None


def cache_keys(space: Space, conversation: str | None, parsed: Sequence[ParsedMessage]) -> list[int]:
    """For each message, asides apart, a key that stands for the list up to it."""
    identities = (message.identity for message in parsed if not message.aside)
    return [
        *accumulate(
            identities, lambda key, identity: hash((key, identity)), initial=hash((space, conversation))
        )
    ][1:]


def with_cached(inputs: Inputs, cache: SnapshotCache, keys: Sequence[Hashable]) -> Inputs:
    """Prefer the window that this process built for a list that it did not record."""
    snapshot = next(filter(None, map(cache.get, reversed(keys[:-1]))), None)
    if snapshot is None:
        return inputs
    then = {number: epoch for states in snapshot.stamp[1:] for number, epoch, _, _ in states if number}
    current = all(inputs.epochs.get(number) == epoch for number, epoch in then.items())
    return replace(inputs, previous=snapshot if current else replace(snapshot, layout=None))
