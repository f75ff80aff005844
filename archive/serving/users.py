"""A server's users: what each has stored, and their limits."""

from typing import NamedTuple

from ...model.session import LOCAL
from ..database import Table, grouped


class Limits(NamedTuple):
    quota: int
    """The bytes that a user may store, before compression."""
    rate: int
    """The requests that a user may make in a minute."""


DEFAULT_LIMITS = Limits(quota=200 * 10**9, rate=60_000)
EVERYONE = LOCAL
"""The name under which the limits of all users are set. No user has it."""


class Account(NamedTuple):
    user: str
    stored: int
    limits: Limits

    @property
    def is_full(self) -> bool:
        return self.stored >= self.limits.quota


class Machine(NamedTuple):
    name: str | None
    """None for clients that do not say."""
    streams: int
    uploaded_at: int | None


class Users(Table):
    def account(self, user: str) -> Account:
        query = "SELECT owner, stored, quota, rate FROM users WHERE owner IN (?, ?)"
        rows = {owner: rest for owner, *rest in self._db.rows(query, EVERYONE, user)}
        (stored, quota, rate), (_, usual_quota, usual_rate) = (rows.get(name, (0, 0, 0)) for name in (user, EVERYONE))
        limits = Limits(quota or usual_quota or DEFAULT_LIMITS.quota, rate or usual_rate or DEFAULT_LIMITS.rate)
        return Account(user, stored, limits)

    def names(self) -> list[str]:
        """Those who have a token, or have stored anything."""
        query = """SELECT owner FROM tokens WHERE revoked_at IS NULL
            UNION SELECT owner FROM users WHERE stored > 0 AND owner <> '' ORDER BY 1"""
        return self._db.column(query)

    def add_stored(self, size: int) -> None:
        """Count these bytes against the quota of the user who is being written for."""
        upsert = """INSERT INTO users (owner, stored) VALUES (?, ?)
            ON CONFLICT (owner) DO UPDATE SET stored = users.stored + excluded.stored"""
        self._db.rows(upsert, self._db.owner, size)

    def set_limits(self, user: str, quota: int | None, rate: int | None) -> None:
        """Change the limits that are given."""
        upsert = """INSERT INTO users (owner, quota, rate) VALUES (?, ?, ?) ON CONFLICT (owner) DO UPDATE
            SET quota = coalesce(excluded.quota, users.quota), rate = coalesce(excluded.rate, users.rate)"""
        self._db.rows(upsert, user, quota, rate)

    def reset_limits(self, user: str) -> None:
        self._db.rows("UPDATE users SET quota = NULL, rate = NULL WHERE owner = ?", user)

    def sessions(self) -> dict[str, tuple[int, int]]:
        """How many sessions each user has, and how many of those are shared."""
        query = """SELECT owner, count(*), count(*) FILTER (WHERE visibility = 'team') FROM sessions
            WHERE listed = 1 GROUP BY owner"""
        return {user: (sessions, shared) for user, sessions, shared in self._db.rows(query)}

    def machines(self) -> dict[str, list[Machine]]:
        """Each user's machines, the one that uploaded last first. A stream counts for its latest sender."""
        query = """SELECT owner, machine, count(*), max(received_at) FROM uploads
            WHERE deleted = 0 AND (session IS NOT NULL OR mark >= 0)
            GROUP BY owner, machine ORDER BY 4 DESC NULLS LAST, 2"""
        return grouped((user, Machine(*machine)) for user, *machine in self._db.rows(query))
