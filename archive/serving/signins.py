"""Browsers that are signed in to the web pages, and the one-time links that sign in the local owner."""

import secrets

from ...model import clock
from ...model.session import LOCAL
from ..database import Table
from .tokens import hashed

LINK_LIFE = 5 * clock.MINUTE
BROWSER_LIFE = 30 * clock.DAY
_MOST_BROWSERS = 100  # For each token.


class SignIns(Table):
    def create_link(self) -> str:
        return self._create("link", None, LINK_LIFE)

    def use_link(self, secret: str) -> bool:
        spend = "DELETE FROM signins WHERE hash = ? AND kind = 'link' AND expires_at > ? RETURNING hash"
        return bool(self._db.rows(spend, hashed(secret), clock.now()))

    def begin(self, token: int | None) -> str:
        """Sign a browser in, as the local owner if there is no token. Returns the secret for its cookie."""
        newest = "SELECT hash FROM signins WHERE token = ? ORDER BY expires_at DESC LIMIT ?"
        make_room = f"DELETE FROM signins WHERE token = ? AND hash NOT IN ({newest})"
        self._db.rows(make_room, token, token, _MOST_BROWSERS - 1)
        return self._create("browser", token, BROWSER_LIFE)

    def viewer(self, secret: str) -> str | None:
        query = """SELECT coalesce(t.owner, ?) FROM signins i LEFT JOIN tokens t ON t.id = i.token
            WHERE i.hash = ? AND i.kind = 'browser' AND i.expires_at > ?
            AND (i.token IS NULL OR (t.write_only = 0 AND t.revoked_at IS NULL))"""
        return self._db.value(query, LOCAL, hashed(secret), clock.now())

    def end(self, secret: str) -> None:
        self._db.rows("DELETE FROM signins WHERE hash = ?", hashed(secret))

    def _create(self, kind: str, token: int | None, life: int) -> str:
        secret, now = secrets.token_urlsafe(32), clock.now()
        self._db.rows("DELETE FROM signins WHERE expires_at <= ?", now)
        insert = "INSERT INTO signins (hash, kind, token, expires_at) VALUES (?, ?, ?, ?)"
        self._db.rows(insert, hashed(secret), kind, token, now + life)
        return secret
