"""The stored format, as an append-only list of migrations. `docs/internals.md` describes the tables.

Two conventions let erasure and encryption treat all tables alike: a space's rows carry its number in `space`,
and text, with everything derived from it, is only ever in a column called `body`.
Times are microseconds since 1970, UTC. `seq` counts everything that a space has recorded, across tables.
"""

from backstory.errors import StoreError
from backstory.store.database import Connection

_FORMAT_1 = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE spaces (
    space {serial}, owner {bytes} NOT NULL, name {bytes} NOT NULL, secret {bytes} NOT NULL,
    last_seq BIGINT NOT NULL DEFAULT 0, version BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0, epoch BIGINT NOT NULL DEFAULT 0,
    capture INTEGER NOT NULL DEFAULT 1, retention BIGINT,
    UNIQUE (owner, name)
);

CREATE TABLE conversations (
    space BIGINT NOT NULL, seq BIGINT NOT NULL, name_hash BIGINT NOT NULL,
    head BIGINT, capture INTEGER NOT NULL DEFAULT 1, body {bytes},
    PRIMARY KEY (space, seq), UNIQUE (space, name_hash)
);

CREATE TABLE messages (
    space BIGINT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL, conversation BIGINT NOT NULL,
    parent BIGINT, depth BIGINT, fingerprint BIGINT NOT NULL, retry_hash BIGINT,
    original BIGINT, receipt BIGINT, retired INTEGER NOT NULL DEFAULT 0, origin TEXT NOT NULL,
    at BIGINT NOT NULL, utc_offset INTEGER NOT NULL, dated INTEGER NOT NULL, recorded BIGINT NOT NULL,
    body {bytes},
    PRIMARY KEY (space, seq), UNIQUE (space, id)
);
CREATE INDEX messages_by_conversation ON messages (space, conversation, seq);
CREATE INDEX messages_by_fingerprint ON messages (space, fingerprint);
CREATE INDEX messages_by_retry ON messages (space, retry_hash) WHERE retry_hash IS NOT NULL;
CREATE INDEX messages_copied ON messages (space, original) WHERE original IS NOT NULL;
CREATE INDEX messages_forgotten ON messages (space, conversation) WHERE body IS NULL;
CREATE INDEX messages_retired ON messages (space, retired, seq) WHERE retired = 1;

CREATE TABLE notes (
    space BIGINT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL, origin TEXT NOT NULL,
    key_hash BIGINT, text_hash BIGINT NOT NULL, pinned INTEGER NOT NULL, conversation BIGINT,
    at BIGINT NOT NULL, utc_offset INTEGER NOT NULL, recorded BIGINT NOT NULL,
    expires BIGINT, ended BIGINT, body {bytes} NOT NULL,
    PRIMARY KEY (space, seq), UNIQUE (space, id)
);
CREATE INDEX notes_by_key ON notes (space, key_hash) WHERE key_hash IS NOT NULL;
CREATE INDEX notes_by_text ON notes (space, text_hash);
CREATE INDEX notes_pinned ON notes (space, pinned, seq) WHERE pinned = 1;

CREATE TABLE citations (
    space BIGINT NOT NULL, note BIGINT NOT NULL, source BIGINT NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (space, note, source)
);
CREATE INDEX citations_by_source ON citations (space, source);

CREATE TABLE documents (
    space BIGINT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
    name_hash BIGINT NOT NULL, text_hash BIGINT NOT NULL, characters BIGINT NOT NULL,
    at BIGINT NOT NULL, utc_offset INTEGER NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (space, seq), UNIQUE (space, id), UNIQUE (space, name_hash)
);

CREATE TABLE sections (
    space BIGINT NOT NULL, seq BIGINT NOT NULL, document BIGINT NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (space, seq)
);
CREATE INDEX sections_by_document ON sections (space, document);

CREATE TABLE segments (
    space BIGINT NOT NULL, kind TEXT NOT NULL, first_seq BIGINT NOT NULL, last_seq BIGINT NOT NULL,
    recipe TEXT NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (space, kind, first_seq)
);

CREATE TABLE summaries (
    space BIGINT NOT NULL, conversation BIGINT NOT NULL, last_seq BIGINT NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (space, conversation, last_seq)
);

CREATE TABLE receipts (
    space BIGINT NOT NULL, number BIGINT NOT NULL, id TEXT NOT NULL, conversation BIGINT NOT NULL,
    tip BIGINT NOT NULL, reply_hash BIGINT, figures TEXT NOT NULL, body {bytes},
    PRIMARY KEY (space, number), UNIQUE (space, id)
);
CREATE INDEX receipts_by_tip ON receipts (space, tip);
CREATE INDEX receipts_by_reply ON receipts (space, reply_hash) WHERE reply_hash IS NOT NULL;
CREATE INDEX receipts_by_conversation ON receipts (space, conversation, number);

CREATE TABLE pieces (
    space BIGINT NOT NULL, conversation BIGINT NOT NULL, digest BIGINT NOT NULL, body {bytes} NOT NULL,
    PRIMARY KEY (space, conversation, digest)
);

CREATE TABLE showings (
    space BIGINT NOT NULL, conversation BIGINT NOT NULL, source_space BIGINT NOT NULL,
    source BIGINT NOT NULL, receipt BIGINT NOT NULL,
    PRIMARY KEY (space, conversation, source_space, source)
);
CREATE INDEX showings_by_source ON showings (source_space, source);

CREATE TABLE jobs (
    space BIGINT NOT NULL, kind TEXT NOT NULL, subject BIGINT NOT NULL, id BIGINT NOT NULL,
    first_seq BIGINT NOT NULL, last_seq BIGINT NOT NULL,
    due BIGINT, lease BIGINT, attempts INTEGER NOT NULL DEFAULT 0, error TEXT,
    PRIMARY KEY (space, kind, subject, id)
);
CREATE INDEX jobs_by_due ON jobs (due);

CREATE TABLE access_keys (
    id TEXT PRIMARY KEY, digest {bytes} NOT NULL UNIQUE, owner {bytes}, label {bytes} NOT NULL,
    created BIGINT NOT NULL, revoked BIGINT
);

CREATE TABLE spending (day TEXT PRIMARY KEY, tokens BIGINT NOT NULL);

INSERT INTO meta (name, value) VALUES ('format', '0')
"""

MIGRATIONS = (_FORMAT_1,)
FORMAT = len(MIGRATIONS)

# Each table that holds a space's rows, with the rest of its primary key if it has a `body`.
TABLES: dict[str, tuple[str, ...]] = {
    "conversations": ("seq",),
    "messages": ("seq",),
    "notes": ("seq",),
    "citations": ("note", "source"),
    "documents": ("seq",),
    "sections": ("seq",),
    "segments": ("kind", "first_seq"),
    "summaries": ("conversation", "last_seq"),
    "receipts": ("number",),
    "pieces": ("conversation", "digest"),
    "showings": (),
    "jobs": (),
}


def stored_format(connection: Connection, location: str) -> int:
    """The format of an existing store, provided that this version can read it."""
    found = int(connection.run("SELECT value FROM meta WHERE name = 'format'")[0][0])
    if found > FORMAT:
        raise StoreError(
            f"{location} was written by a newer version of Backstory (format {found}; this version reads up "
            f"to {FORMAT}); upgrade Backstory to open it"
        )
    return found


def migrate(connection: Connection, current: int, **types: str) -> None:
    """Bring a store from format `current` (0 if empty) up to date, in the caller's exclusive transaction."""
    for migration in MIGRATIONS[current:]:
        for statement in migration.format(**types).split(";"):
            connection.run(statement)
    connection.run("UPDATE meta SET value = ? WHERE name = 'format'", str(FORMAT))
