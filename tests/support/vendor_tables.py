"""Change a recorded vendor's database as its program would."""

import json
import sqlite3
from contextlib import closing

from recordings import FIXTURES


class Database:
    def __init__(self, home, fixture, path):
        """Copies the fixture into the home folder."""
        next(recording for recording in FIXTURES if recording.name == fixture).copy_to(home)
        self.path = home / path

    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.create_function("octet_length", 1, len, deterministic=True)  # Older SQLite lacks it.
            connection.execute("PRAGMA synchronous = OFF")
            return connection.execute(statement, values).fetchall()

    def add(self, table, **row):
        values = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
        self.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *values)


def standing(machine, name):
    """The texts of a session's own messages, without the harness's and those that were taken back."""
    kept = (m for m in machine.messages(name) if m["role"] != "system" and not (m["undone"] or m["inherited"]))
    return [message["text"] for message in kept]
