"""Who a request is from."""

from starlette.requests import Request

from ..archive.tokens import Token
from .archives import Archives
from .refusal import RefusalError


async def bearer(request: Request, archives: Archives) -> Token:
    """Asked of the archive each time, so that a revocation holds at once on every server."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = scheme.lower() == "bearer" and await archives.run(lambda archive: archive.tokens.valid(secret.strip()))
    if not token:
        raise RefusalError(401, "give a valid token from `kintail token create` as `Authorization: Bearer`")
    return token
