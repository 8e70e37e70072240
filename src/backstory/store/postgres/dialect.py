"""Runs the shared SQL on PostgreSQL, with values going in and coming out as they do on SQLite."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.numeric import Int8BinaryDumper, NumericBinaryLoader

from backstory.store.database import Row

Raw = psycopg.Connection[Row]

_PLACEHOLDER = re.compile(r"'[^']*'|(?:NOT )?IN \(\?\?\)|\?")
_FORMS = {"?": "${}", "IN (??)": "= ANY(${})", "NOT IN (??)": "<> ALL(${})"}
_PLAIN_INSERT = re.compile(r"INSERT INTO (\w+ \([\w, ]+\)) VALUES \([?, ]+\)")
_COPY_FROM_ROWS = 8


class _NumberLoader(Loader):
    """Loads NUMERIC, such as the sum of a BIGINT column, as `int` or `float` instead of `Decimal`."""

    format = psycopg.pq.Format.BINARY

    def load(self, data: Buffer) -> int | float:
        number = NumericBinaryLoader(self.oid).load(data)
        return int(number) if number.as_tuple().exponent == 0 else float(number)


_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_loader("numeric", _NumberLoader)
_ADAPTERS.register_dumper(int, Int8BinaryDumper)


def connect(parameters: dict[str, Any]) -> Raw:
    # A prepared statement belongs to a session, and behind a pooler each transaction may get another session.
    return psycopg.connect(
        **parameters,
        autocommit=True,
        prepare_threshold=None,
        context=_ADAPTERS,
        cursor_factory=psycopg.RawCursor,
    )


class PostgresConnection:
    """The `Connection` for PostgreSQL."""

    def __init__(self, raw: Raw) -> None:
        self._cursor = raw.cursor(binary=True)

    def run(self, sql: str, *parameters: object) -> list[Row]:
        cursor = self._cursor.execute(_numbered(sql), parameters)
        return [] if cursor.rownumber is None else cursor.fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        batch = list(rows)
        if len(batch) >= _COPY_FROM_ROWS and (insert := _PLAIN_INSERT.fullmatch(sql)):
            with self._cursor.copy(f"COPY {insert[1]} FROM STDIN") as copy:
                for row in batch:
                    copy.write_row(row)
        elif len(batch) == 1:  # Not worth a pipeline.
            self.run(sql, *batch[0])
        elif batch:
            self._cursor.executemany(_numbered(sql), batch)


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return _PLACEHOLDER.sub(
        lambda found: _FORMS[found[0]].format(next(numbers)) if found[0] in _FORMS else found[0], sql
    ).encode()
