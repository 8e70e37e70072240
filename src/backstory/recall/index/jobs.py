"""The background jobs that fill the index: outdated words, sentence vectors and statements."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from backstory.arrays import Array
from backstory.embeddings.models import EmbeddingModel
from backstory.recall.index import statements, storage, tables
from backstory.recall.index.embedder import Embedder
from backstory.recall.index.extents import DamagedError
from backstory.recall.index.tables import Part
from backstory.recall.index.vectors import outline as vector_outline
from backstory.store import jobs, sources
from backstory.store.jobs import Job
from backstory.store.segments import Extent
from backstory.store.spaces import Source, Space, Transaction
from backstory.text import passages

INDEX, VECTORS, STATEMENTS = "index", tables.VECTORS, tables.STATEMENTS

_SEQS_PER_STEP = 256
_PASSAGES_PER_STEP = 64
_PASSAGES_PER_SOURCE = 256
_STATEMENTS_EVERY = 16  # Readers classify a shorter tail for themselves.


def embeds(source: Source) -> bool:
    """Replies and tool output are most of the text and seldom the evidence; their words still find them."""
    return source.kind != "message" or source.origin not in ("assistant", "tool")


def texts(source: Source, model: EmbeddingModel) -> Iterator[str]:
    """What is embedded of a source, passage by passage. Documents are asked about in other words, so go whole."""
    for start, end in passages.spans(source.text)[:_PASSAGES_PER_SOURCE]:
        passage = source.text[start:end]
        yield f"{source.place}\n{passage}" if source.place else model.gist(passage)


def request(tx: Transaction, *, vectors: bool) -> None:
    """Queue the work that this write calls for."""
    if vectors and (seqs := [source.seq for source in tx.written if embeds(source)]):
        jobs.enqueue(tx, VECTORS, min(seqs), tx.last_seq)
    if tx.last_seq // _STATEMENTS_EVERY > tx.opened_at // _STATEMENTS_EVERY:
        jobs.enqueue(tx, STATEMENTS, tx.opened_at + 1, tx.last_seq)


def missing(tx: Transaction, recipes: dict[str, str]) -> list[tuple[str, int, int]]:
    """The kind and range of each job that is needed and not queued."""
    found = [(kind, tables.reach(tx, kind, recipe) + 1, tx.last_seq) for kind, recipe in recipes.items()]
    if outdated := storage.outdated_words(tx):
        found.append((INDEX, outdated[0].first, outdated[-1].last))
    return [
        (kind, first, last) for kind, first, last in found if first <= last and not jobs.waiting(tx, kind)
    ]


def reindex(space: Space, job: Job) -> None:
    with space.write(create=False) as tx:
        outdated = storage.outdated_words(tx)[:1]
        for extent in outdated:
            storage.rebuild_words(tx, extent)
        jobs.advance(tx, job, outdated[0].last if outdated else job.last)


def embed(embedder: Embedder, space: Space, job: Job) -> None:
    model = embedder.for_a_job()

    def make(batch: Sequence[Source]) -> Part:
        inputs = [(source.seq, text) for source in filter(embeds, batch) for text in texts(source, model)]
        found = model.sentences([text for _, text in inputs]) if inputs else np.zeros((0, 0), np.int8)
        return Part(np.array([seq for seq, _ in inputs], np.int64), found)

    _step(space, job, model.recipe, make, vector_outline)


def classify(embedder: Embedder, space: Space, job: Job) -> None:
    model = embedder.model()
    _step(
        space, job, statements.recipe(model), lambda batch: statements.find(batch, model), statements.outline
    )


def _step(
    space: Space,
    job: Job,
    recipe: str,
    make: Callable[[Sequence[Source]], Part],
    outline: Callable[[Array], Array],
) -> None:
    """Carry on from wherever the rows reach, which is the start if they are of another recipe."""
    with space.read() as tx:
        epoch, reach = tx.epoch, tables.reach(tx, job.kind, recipe)
        through = min(tx.last_seq, reach + _SEQS_PER_STEP)
        batch = sources.scan(tx, reach + 1, through)
    sizes = np.cumsum([embeds(source) * (len(source.text) // passages.WHOLE + 1) for source in batch])
    if (count := int(sizes.searchsorted(_PASSAGES_PER_STEP)) + 1) < len(batch):
        batch, through = batch[:count], batch[count].seq - 1
    part = make(batch)
    # If a power cut loses the rows it brings the job back, so turns need not queue behind a wait for the disk.
    with space.write(create=False, synced=False) as tx:
        # If something was forgotten meanwhile, or another worker got here first, the step is done again.
        unchanged = (tx.space, tx.epoch, tables.reach(tx, job.kind, recipe)) == (job.space, epoch, reach)
        if through > reach and unchanged:
            try:
                tables.add(tx, job.kind, Extent(reach + 1, through, recipe), part, outline)
                reach = through
            except DamagedError:
                storage.repair(tx)
                reach = tables.reach(tx, job.kind, recipe)
        jobs.advance(tx, job, reach)
