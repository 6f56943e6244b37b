"""The output folder's memory: one row for each job, kept safe across a kill by SQLite.

The table `about` names the command. `jobs` has an `id`, which is a pair's name or a run's place as
JSON, and the fields of `Entry`. The database's `user_version` is its format.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from regot.errors import RegotError
from regot.running.folder import make_folder
from regot.running.jobs import Record

JOURNAL = "journal.sqlite"
# Raise this with any change to the tables or to a record's meaning, and upgrade older journals in
# `_prepare`: every release opens every earlier one.
FORMAT_VERSION = 1


class Entry(NamedTuple):
    key: str | None  # Of the inputs and settings that gave the record. None is never reused.
    starts: int  # Since the job last finished: each is a run that stopped or died during it.
    record: Record


class Journal:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database

    def get(self, job: str) -> Entry:
        query = "SELECT key, starts, record FROM jobs WHERE id = ?"
        key, starts, record = self._database.execute(query, (job,)).fetchone() or (None, 0, "{}")
        return Entry(key, starts, json.loads(record))

    def put(self, job: str, entry: Entry) -> None:
        values = job, entry.key, entry.starts, json.dumps(entry.record)
        self._database.execute("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?)", values)


@contextmanager
def open_journal(folder: Path, command: str) -> Iterator[Journal]:
    """The journal of `folder`, which is made if need be and is locked against a second run."""
    make_folder(folder)
    path = folder / JOURNAL
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            _prepare(database, folder, command)
            yield Journal(folder, database)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            cause = f"{folder}: another run is using it; wait for that one, or write elsewhere"
        elif isinstance(error, sqlite3.OperationalError):
            cause = f"{path}: cannot be written ({error}); free some space, or write elsewhere"
        else:
            cause = f"{path}: is damaged ({error}); delete it, and everything will run again"
        raise RegotError(cause) from None


def _prepare(database: sqlite3.Connection, folder: Path, command: str) -> None:
    # Held exclusively, the write-ahead log needs no shared memory, so network drives work.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise RegotError(
            f"{folder}: a later regot wrote it, in format {version}; upgrade, or write elsewhere"
        )
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("BEGIN EXCLUSIVE")
    if not version:
        database.execute("CREATE TABLE about (command TEXT)")
        database.execute("INSERT INTO about VALUES (?)", (command,))
        database.execute(
            "CREATE TABLE jobs (id TEXT PRIMARY KEY, key TEXT, starts INTEGER, record TEXT)"
        )
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute("COMMIT")
    if (owner := database.execute("SELECT command FROM about").fetchone()[0]) != command:
        raise RegotError(f"{folder}: holds the results of regot {owner}; give another folder")
