"""What a note's timeline and its sources mean for the ranking."""

from datetime import datetime

from backstory.recall.quotes.formatter import Found
from backstory.store import notes, sources
from backstory.store.notes import NoteRow
from backstory.store.spaces import Source, Transaction
from backstory.text import passages

_AHEAD = 0.1
_SOURCE_TRAILS = 1.0


def follow(tx: Transaction, found: list[Found], now: datetime) -> list[Found]:
    """Add to the notes in `found` the ones that replaced them, just ahead, and their sources, just behind."""
    matched = {item.source.seq: item for item in found if item.source.kind == "note"}
    result = {item.source.seq: item for item in found}
    details = {stored.seq: stored for stored in notes.fetch(tx, matched)}
    replaced = {row.note.key for row in details.values() if row.note.key and row.note.replaced_by}
    latest = {id: last for key in replaced for id, last in _latest(notes.with_key(tx, key), now).items()}
    lifts: dict[int, tuple[float, str]] = {}

    def lift(seq: int, score: float, reason: str) -> None:
        lifts[seq] = max(lifts.get(seq, (score, reason)), (score, reason))

    for seq, item in matched.items():
        stored = details[seq]
        if current := latest.get(stored.note.id):
            details[current.seq] = current
            result[seq] = item._replace(successor=(tx.space, current.seq))
            lift(current.seq, item.score + _AHEAD, "timeline")
        for cited in stored.sources:
            lift(cited, item.score - _SOURCE_TRAILS, "note")
    for source in sources.fetch(tx, lifts.keys() - result.keys()):
        result[source.seq] = _unranked(tx, source, lifts[source.seq][0] - 1)
    for seq, (score, reason) in lifts.items():
        if seq in result and score > (item := result[seq]).score:
            gain = score - sum(item.signals.values())
            result[seq] = item._replace(score=score, signals={**item.signals, reason: round(gain, 4)})
    return [item._replace(note=details[seq].note) if seq in details else item for seq, item in result.items()]


def _latest(timeline: list[NoteRow], now: datetime) -> dict[str, NoteRow]:
    """For each note that had been replaced by `now`, the last of its successors."""
    begun = {row.note.id: row for row in timeline if row.note.at <= now}
    latest: dict[str, NoteRow] = {}
    for row in reversed(timeline):
        if following := begun.get(row.note.replaced_by or ""):
            latest[row.note.id] = latest.get(following.note.id, following)
    return latest


def _unranked(tx: Transaction, source: Source, score: float) -> Found:
    return Found(
        (tx.space, source.seq), source, score, [(span, 1.0) for span in passages.spans(source.text)[:4]]
    )
