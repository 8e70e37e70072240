"""The parts that all of a store's memories share, and what happens after each write and each deletion."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from backstory import times
from backstory.notes import links
from backstory.notes.llm import condenser, extraction
from backstory.notes.llm.client import CappedLLM
from backstory.notes.rules import rulebook
from backstory.recall.engine import JOBS, Engine
from backstory.records import Removal
from backstory.store import census, jobs, removal, scrubbing, selection
from backstory.store.jobs import Job
from backstory.store.selection import Doomed
from backstory.store.spaces import Record, Space, Transaction
from backstory.store.worker import Handler, Worker
from backstory.text.tokens import Counter
from backstory.window.builder import Builder
from backstory.window.snapshots import SnapshotCache

KINDS = (*JOBS, links.KIND, jobs.RETENTION, extraction.KIND, condenser.KIND)

# Each sweep encrypts the space afresh, so what expires close together goes together.
_SWEEP_SHARE = 0.01
_SWEEP_MOST = timedelta(hours=1)


class Wiring:
    def __init__(
        self, record: Record, engine: Engine, model: CappedLLM | None, counter: Counter | None
    ) -> None:
        self.record = record
        self.engine = engine
        self.daily_tokens = model.daily_tokens if model else None
        self.links = links.Latest()
        self.builder = Builder(engine, counter, model is not None, SnapshotCache())
        self.handlers: dict[str, Handler] = {
            **engine.handlers,
            links.KIND: links.build,
            jobs.RETENTION: self._expire,
        }
        if model:
            self.handlers[extraction.KIND] = extraction.Extractor(model)
            self.handlers[condenser.KIND] = condenser.Condenser(model)
        self.worker = Worker(record, self.handlers)
        record.derive, record.committed = self._derive, self.worker.wake

    def _derive(self, tx: Transaction) -> None:
        if not tx.restoring:
            if tx.sets_rules and tx.spoken_rules:
                rulebook.observe(tx)
            if extraction.KIND in self.handlers:
                extraction.request(tx)
        self.engine.derive(tx)
        links.request(tx)
        if tx.settings.retention and (
            said := [source.at for source in tx.written if source.kind == "message"]
        ):
            jobs.schedule(tx, jobs.RETENTION, min(said) + tx.settings.retention)

    def deleted(self, tx: Transaction, seqs: Collection[int]) -> None:
        """Clear what was derived from sources whose rows are gone."""
        tx.epoch += 1
        removal.blank_windows(tx, seqs)
        self.engine.deleted(tx, seqs)
        self.builder.drop_text()
        links.deleted(tx, seqs)

    def remove(self, tx: Transaction, doomed: Doomed) -> None:
        removal.remove(tx, doomed)
        self.deleted(tx, doomed.sources)

    def erase(self, spaces: Collection[Space], preview: bool) -> Removal:
        removed = []
        for space in spaces:
            with space.read() if preview else space.write(create=False) as tx:
                removed.append(census.holdings(tx))
                if not preview:
                    removal.erase(tx)
                    self.engine.evict(tx.space)
                    self.builder.drop_text()
        scrubbing.scrub(self.record)
        counted = ("messages", "conversations", "notes", "documents", "receipts")
        totals: dict[str, Any] = {name: sum(getattr(each, name) for each in removed) for name in counted}
        return Removal(**totals)

    def sweep(self, tx: Transaction, foreseen: Doomed) -> None:
        """Remove the messages that are past the space's retention, and schedule the next sweep."""
        now, retention = times.now(), tx.settings.retention
        if (doomed := selection.expired(tx, retention, foreseen.searches)).messages:
            self.remove(tx, doomed)
        if retention and (earliest := removal.earliest(tx)):
            soonest = now + min(retention * _SWEEP_SHARE, _SWEEP_MOST)
            jobs.schedule(tx, jobs.RETENTION, max(earliest + retention, soonest))

    def _expire(self, space: Space, job: Job) -> None:
        with space.read() as tx:
            foreseen = selection.expired(tx, tx.settings.retention)
        with space.write(create=False) as tx:
            jobs.advance(tx, job, job.last)
            self.sweep(tx, foreseen)
        scrubbing.scrub(self.record)
