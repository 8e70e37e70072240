"""A hit, as a receipt stores it."""

from backstory import times
from backstory.records import Hit, Json


def to_json(hit: Hit) -> Json:
    return {
        "text": hit.text,
        "kind": hit.kind,
        "source": hit.source,
        "origin": hit.origin,
        "speaker": hit.speaker,
        "conversation": hit.conversation,
        "at": hit.at.isoformat(),
        "score": hit.score,
        "place": hit.place,
        "signals": dict(hit.signals),
        **({"metadata": hit.metadata} if hit.metadata else {}),
        **({"document": hit.document, "section": hit.section} if hit.document else {}),
    }


def from_json(stored: Json) -> Hit:
    return Hit(
        text=stored["text"],
        kind=stored["kind"],
        source=stored["source"],
        origin=stored["origin"],
        speaker=stored["speaker"],
        conversation=stored["conversation"],
        at=times.parse(stored["at"], "at"),
        score=stored["score"],
        place=stored["place"],
        signals=stored["signals"],
        metadata=stored.get("metadata", {}),
        document=stored.get("document"),
        section=stored.get("section"),
    )
