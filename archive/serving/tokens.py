"""A server's credentials."""

import secrets
from dataclasses import dataclass
from hashlib import sha256

from ...model import clock
from ..database import Shape, Table


@dataclass(frozen=True, slots=True)
class Token:
    id: int
    owner: str
    write_only: bool
    created_at: int
    revoked_at: int | None


_TOKEN = Shape(Token)
_SELECT = f"SELECT {_TOKEN.columns} FROM tokens"


def hashed(secret: str) -> str:
    """The hash to store. A secret is 256 random bits, so a fast hash without salt is enough."""
    return sha256(secret.encode(errors="replace")).hexdigest()


class Tokens(Table):
    def create(self, owner: str, write_only: bool) -> tuple[int, str]:
        """Make a token. Returns its number and its secret, which cannot be had again."""
        secret = f"ktl_{secrets.token_urlsafe(32)}"
        insert = "INSERT INTO tokens (hash, owner, write_only, created_at) VALUES (?, ?, ?, ?) RETURNING id"
        return self._db.value(insert, hashed(secret), owner, int(write_only), clock.now()), secret

    def valid(self, secret: str) -> Token | None:
        return _TOKEN.first(self._db.rows(f"{_SELECT} WHERE hash = ? AND revoked_at IS NULL", hashed(secret)))

    def all(self) -> list[Token]:
        return _TOKEN.all(self._db.rows(f"{_SELECT} ORDER BY id"))

    def revoke(self, token: int) -> None:
        self._db.rows("UPDATE tokens SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL", clock.now(), token)
