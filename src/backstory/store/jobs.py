"""The durable queue of background jobs. A job names a range of `seq`, and holds no text.

A job with no `due` time has failed for good, until it is retried. Claiming a job moves `due` to the end of
its lease, so a job whose worker died becomes due again.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from backstory import times
from backstory.records import Backlog
from backstory.store.database import Connection
from backstory.store.spaces import Record, Space, Transaction

LEASE = timedelta(minutes=10)
ATTEMPTS = 5
RETENTION = "retention"
_FIRST_BACKOFF = timedelta(seconds=5)
_THIS_JOB = "space = ? AND kind = ? AND subject = ? AND id = ?"


@dataclass(frozen=True)
class Job:
    space: int
    kind: str
    subject: int
    """The `seq` of the conversation that it is for, or 0 if it is for the whole space."""
    id: int
    first: int
    last: int
    attempts: int
    lease: int

    @property
    def key(self) -> tuple[int, str, int, int]:
        return self.space, self.kind, self.subject, self.id


class LeaseLostError(Exception):
    """The job was deleted or another worker has it. Raised inside a write, this undoes the write."""


class PostponedError(Exception):
    """The job must wait until `until`. This does not count as a failed attempt."""

    def __init__(self, reason: str, until: datetime) -> None:
        super().__init__(reason)
        self.until = until


def enqueue(tx: Transaction, kind: str, first: int, last: int, *, subject: int = 0) -> None:
    """Queue work on a range of `seq`, by extending the job before it unless that one is failing."""
    waiting = tx.db.run(
        "SELECT last_seq, id FROM jobs WHERE space = ? AND kind = ? AND subject = ? AND attempts = 0 "
        "AND first_seq <= ? AND last_seq < ?",
        *(tx.space, kind, subject, first, first),
    )
    if waiting:
        _, id = max(waiting)
        tx.db.run(f"UPDATE jobs SET last_seq = ? WHERE {_THIS_JOB}", last, tx.space, kind, subject, id)
    else:
        tx.db.run(
            "INSERT INTO jobs (space, kind, subject, id, first_seq, last_seq, due) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(tx.space, kind, subject, secrets.randbits(62), first, last, _now()),
        )


def schedule(tx: Transaction, kind: str, due: datetime) -> None:
    """Have the space's one job of this kind run no later than `due`."""
    tx.db.run(
        "INSERT INTO jobs (space, kind, subject, id, first_seq, last_seq, due) VALUES (?, ?, 0, 0, 1, 0, ?) "
        "ON CONFLICT (space, kind, subject, id) DO UPDATE SET due = excluded.due, lease = NULL "
        "WHERE jobs.due IS NULL OR jobs.due > excluded.due",
        *(tx.space, kind, times.micros(due)),
    )


def split(tx: Transaction, job: Job, through: int) -> None:
    """Move the range after `through` to a new job, so that one bad batch blocks nothing else."""
    mine = f"{_THIS_JOB} AND lease = ? AND last_seq > ?"
    tx.db.run(
        "INSERT INTO jobs (space, kind, subject, id, first_seq, last_seq, due) "
        f"SELECT space, kind, subject, ?, ?, last_seq, ? FROM jobs WHERE {mine}",
        *(secrets.randbits(62), through + 1, _now(), *job.key, job.lease, through),
    )
    tx.db.run(f"UPDATE jobs SET last_seq = ? WHERE {mine}", through, *job.key, job.lease, through)


def waiting(tx: Transaction, kind: str) -> bool:
    return bool(tx.db.run("SELECT 1 FROM jobs WHERE space = ? AND kind = ? LIMIT 1", tx.space, kind))


def reach(tx: Transaction, kind: str, subject: int) -> int:
    """The last `seq` that a job on this subject covers; 0 if there is none."""
    sql = "SELECT max(last_seq) FROM jobs WHERE space = ? AND kind = ? AND subject = ?"
    return tx.db.run(sql, tx.space, kind, subject)[0][0] or 0


def claim(record: Record, kinds: Collection[str]) -> tuple[Space, Job] | None:
    """Lease the job of one of these kinds that has been due longest."""
    while True:
        with record.database.read() as db:
            rows = db.run(
                "SELECT s.owner, s.name, j.due, j.space, j.kind, j.subject, j.id FROM jobs j, spaces s "
                "WHERE s.space = j.space AND j.due <= ? AND j.kind IN (??) ORDER BY j.due LIMIT 1",
                *(_now(), list(kinds)),
            )
        if not rows:
            return None
        _, _, due, space, kind, subject, id = rows[0]
        lease = secrets.randbits(62)
        with record.database.write(synced=False) as db:  # A lease means nothing after a power cut.
            won = db.run(
                f"UPDATE jobs SET due = ?, lease = ? WHERE {_THIS_JOB} AND due = ? "
                "RETURNING first_seq, last_seq, attempts",
                *(_now(LEASE), lease, space, kind, subject, id, due),
            )
        if won:
            first, last, attempts = won[0]
            return record.named(rows[0]), Job(space, kind, subject, id, first, last, attempts, lease)


def advance(tx: Transaction, job: Job, through: int) -> None:
    """Record that the job is done up to `through`. Call it in the write that stores the results."""
    leased, mine = f"{_THIS_JOB} AND lease = ?", (*job.key, job.lease)
    if tx.space != job.space:
        raise LeaseLostError
    if tx.db.run(f"DELETE FROM jobs WHERE {leased} AND last_seq <= ? RETURNING 1", *mine, through):
        return
    if not tx.db.run(
        f"UPDATE jobs SET first_seq = ?, due = ?, lease = NULL, attempts = 0, error = NULL WHERE {leased} "
        "RETURNING 1",
        *(through + 1, _now(), *mine),
    ):
        raise LeaseLostError


def fail(db: Connection, job: Job, reason: str) -> None:
    """Try again after a growing delay, up to `ATTEMPTS` times. `reason` must hold no user's text."""
    attempts = job.attempts + 1
    _release(
        db, job, _now(_FIRST_BACKOFF * 4**job.attempts) if attempts < ATTEMPTS else None, attempts, reason
    )


def postpone(db: Connection, job: Job, until: datetime, reason: str) -> None:
    _release(db, job, times.micros(until), job.attempts, reason)


def hand_back(db: Connection, job: Job) -> None:
    _release(db, job, _now(), job.attempts, None)


def retry(db: Connection) -> None:
    """Make every job that failed or is waiting due now."""
    db.run("UPDATE jobs SET due = ?, attempts = 0 WHERE lease IS NULL AND error IS NOT NULL", _now())


def backlog(db: Connection, space: int | None = None) -> tuple[Backlog, ...]:
    """For each kind of job, roughly how many items are pending, and how many failed at the last attempt."""
    where, parameters = ("", ()) if space is None else ("WHERE space = ?", (space,))
    rows = db.run(
        "SELECT kind, sum(CASE WHEN due IS NULL THEN 0 ELSE last_seq - first_seq + 1 END), "
        "sum(CASE WHEN attempts = 0 THEN 0 ELSE last_seq - first_seq + 1 END), max(error) "
        f"FROM jobs {where} GROUP BY kind HAVING max(last_seq - first_seq) >= 0 OR max(attempts) > 0 "
        "ORDER BY kind",
        *parameters,
    )
    return tuple(Backlog(kind, int(pending), int(failed), error) for kind, pending, failed, error in rows)


def _release(db: Connection, job: Job, due: int | None, attempts: int, reason: str | None) -> None:
    db.run(
        f"UPDATE jobs SET due = ?, lease = NULL, attempts = ?, error = ? WHERE {_THIS_JOB} AND lease = ?",
        *(due, attempts, reason, *job.key, job.lease),
    )


def _now(later: timedelta = timedelta()) -> int:
    return times.micros(times.now() + later)
