"""A server's users: `kintail limits`, and their part of `kintail status`."""

import re
from collections.abc import Iterator
from typing import Any

import click

from ...archive import Archive
from ...archive.serving.users import EVERYONE, Account
from ...model import clock
from ...model.errors import KintailError
from ...views.documents import Document
from ...views.figures import size
from .. import arguments
from ..opening import open_archive
from ..terminal import report

_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([kmgt])(i)?)?b?", re.IGNORECASE)
_LARGEST = 10**18


class _Size(click.ParamType[int]):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number = 0
        if parts := _SIZE.fullmatch(str(value).strip()):
            number = round(float(parts[1]) * (1024 if parts[3] else 1000) ** " kmgt".index((parts[2] or " ").lower()))
        if not 0 < number <= _LARGEST:
            self.fail("give a size above 0, such as 500MB or 2TB")
        return number


@click.command("limits")
@click.argument("user", required=False)
@click.option("--quota", type=_Size(), help="How much a user may store, before compression, such as 50GB.")
@click.option("--rate", type=click.IntRange(1, 10**9), metavar="N", help="How many requests a user may make a minute.")
@click.option("--reset", is_flag=True, help="Go back to the defaults.")
@arguments.json_option
def limits_command(user: str | None, quota: int | None, rate: int | None, reset: bool, json: bool) -> None:
    """Show or set the quota and rate of a server's users.

    Without USER, it sets them for everyone who has none of their own. Running servers apply them at once.
    """
    archive, _ = open_archive()
    names = archive.users.names()
    if user is not None and user not in names:
        raise KintailError(f"this server has no user {user!r}; `kintail token create` adds one")
    if reset or quota or rate:
        with archive.writing():
            if reset:
                archive.users.reset_limits(user or EVERYONE)
            archive.users.set_limits(user or EVERYONE, quota, rate)
    default, accounts = archive.users.account(EVERYONE), [archive.users.account(n) for n in ([user] if user else names)]
    document = {"default": _limits_document(default), "users": list(map(_account_document, accounts))}
    report(document, json, *_table(default, accounts))


def users_document(archive: Archive) -> list[Document]:
    """What `status` says of each user. It is empty unless the archive is a server's."""
    if not (names := archive.users.names()):
        return []
    sessions, machines = archive.users.sessions(), archive.users.machines()
    return [
        {
            **_account_document(archive.users.account(name)),
            "sessions": sessions.get(name, (0, 0))[0],
            "shared": sessions.get(name, (0, 0))[1],
            "last_upload_at": clock.rfc3339(machines[name][0].uploaded_at if name in machines else None),
            "machines": [
                {"name": machine, "sessions": streams, "last_upload_at": clock.rfc3339(at)}
                for machine, streams, at in machines.get(name, ())
            ],
        }
        for name in names
    ]


def _limits_document(account: Account) -> Document:
    return {"quota_bytes": account.limits.quota, "requests_per_minute": account.limits.rate}


def _account_document(account: Account) -> Document:
    return {"user": account.user, "stored_bytes": account.stored, "full": account.is_full, **_limits_document(account)}


def _table(default: Account, accounts: list[Account]) -> Iterator[str]:
    rows = [("(default)", "", default.limits), *((a.user, size(a.stored), a.limits) for a in accounts)]
    width = max(len(name) for name, _, _ in rows)
    yield f"{'USER':{width}}  {'STORED':>8}  {'QUOTA':>8}  REQUESTS A MINUTE"
    for name, stored, limits in rows:
        yield f"{name:{width}}  {stored:>8}  {size(limits.quota):>8}  {limits.rate:>17,}"
