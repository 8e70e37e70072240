"""Reads the ranked sources' words and metadata from the record."""

from backstory.metadata import filters
from backstory.recall.index.view import View
from backstory.recall.query import Query, allows
from backstory.recall.quotes.formatter import Found
from backstory.recall.rank import timelines
from backstory.recall.rank.ranker import Ranked
from backstory.store import documents, metadata, sources
from backstory.store.spaces import Space, Transaction


def read(space: Space, view: View, ranked: list[Ranked], query: Query) -> list[Found]:
    """Words come from the record and never from the view, so whatever was forgotten just now is not served."""
    with space.read() as tx:
        if tx.space != view.space:
            return []
        texts = {source.seq: source for source in sources.fetch(tx, [item.seq for item in ranked])}
        found = [
            Found(
                key=(tx.space, item.seq),
                source=texts[item.seq],
                score=item.score,
                passages=item.passages,
                signals=item.signals,
                successor=(tx.space, item.replaced_by) if item.replaced_by in texts else None,
                voice=item.voice,
                need=item.need,
            )
            for item in ranked
            if item.seq in texts
        ]
        if any(item.source.kind == "note" for item in found):
            found = timelines.follow(tx, found, query.now)
            rows = view.index.rows(item.source.seq for item in found)
            live = set(view.index["seq"][rows[view.live[rows]]].tolist())
            found = [item for item in found if item.source.seq in live and allows(query, item.source)]
        found = [item for item in _with_metadata(tx, found) if filters.matches(query.filter, item.metadata)]
    return [item if query.explain or not item.signals else item._replace(signals={}) for item in found]


def _with_metadata(tx: Transaction, found: list[Found]) -> list[Found]:
    owners = documents.fetch(tx, {item.source.group for item in found if item.source.kind == "document"})
    labels = metadata.fetch(tx, (item.source.seq for item in found))
    for position, item in enumerate(found):
        if owner := owners.get(item.source.group):
            found[position] = item._replace(metadata=owner.metadata, document=owner.name)
        elif item.source.seq in labels:
            found[position] = item._replace(metadata=labels[item.source.seq])
    return found
