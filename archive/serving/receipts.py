"""A server's proof of each acknowledgement.

A receipt is committed with the change that it acknowledges, and is random. So an archive that holds it has that change
and all before it, and one that was restored from before it can never come to hold it again.
"""

import secrets
from collections.abc import Mapping

from ..database import Table

_KEPT = 1024  # For each client, which shows only its latest few. One that shows an older one merely checks everything.
_THEIRS = "FROM receipts WHERE owner = ? AND client = ?"


class Receipts(Table):
    def issue(self, client: str) -> str:
        owner, nonce = self._db.owner, secrets.token_hex(8)
        number = 1 + self._db.value(f"SELECT coalesce(max(number), 0) {_THEIRS}", owner, client)
        self._db.rows("INSERT INTO receipts VALUES (?, ?, ?, ?)", owner, client, number, nonce)
        self._db.rows(f"DELETE {_THEIRS} AND number = ?", owner, client, number - _KEPT)
        return f"{number}.{nonce}"

    def latest(self, client: str) -> str | None:
        row = self._db.row(f"SELECT number, nonce {_THEIRS} ORDER BY number DESC LIMIT 1", self._db.owner, client)
        return f"{row[0]}.{row[1]}" if row else None

    def knows(self, client: str, nonces: Mapping[int, str]) -> bool:
        if not nonces:
            return True
        query = f"SELECT number, nonce {_THEIRS} AND number BETWEEN ? AND ?"
        return set(nonces.items()) <= set(self._db.rows(query, self._db.owner, client, min(nonces), max(nonces)))
