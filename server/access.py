"""Who a request is from."""

from typing import NamedTuple

from starlette.requests import Request

from ..archive import Archive
from ..archive.serving.tokens import Token
from ..archive.serving.users import Account
from .archives import Archives
from .refusal import RefusalError


class Caller(NamedTuple):
    token: Token
    account: Account


async def identify(request: Request, archives: Archives) -> Caller:
    """The request's user. The archive is asked each time, so that a revocation or a limit holds at once everywhere."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")

    def find(archive: Archive) -> Caller | None:
        token = archive.tokens.valid(secret.strip())
        return token and Caller(token, archive.users.account(token.owner))

    if not (caller := scheme.lower() == "bearer" and await archives.look_up(find)):
        raise RefusalError(401, "give a valid token from `kintail token create` as `Authorization: Bearer`")
    return caller
