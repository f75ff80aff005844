"""A destination's URL, and the bearer token that is bound to it."""

import ipaddress
import re
from urllib.parse import urlsplit

import orjson

from ..model import places
from ..model.errors import KintailError
from ..model.system.saving import remove_private, save_private


def checked_url(given: str) -> str:
    """The URL in its one spelling. The message never repeats it, since it may hold a password."""
    try:
        parts = urlsplit(given.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise KintailError("that is not a valid URL; give one like https://kintail.example.com") from None
    if not usable or not re.fullmatch(r"[!-~]+", given.strip()):
        raise KintailError("the URL must be ASCII and start with https:// or http://")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise KintailError("the URL must hold no user, password, query or fragment; give a token by KINTAIL_TOKEN")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_confidential(url: str) -> bool:
    return url.startswith("https://") or is_loopback(url)


def check_channel(url: str) -> None:
    if not is_confidential(url):
        raise KintailError(f"a token is never sent over plain HTTP beyond this machine; use https:// for {url}")


def check_token(url: str, token: str) -> None:
    check_channel(url)
    if not re.fullmatch(r"[!-~]+", token):
        raise KintailError("a token is one word of printable ASCII; check what was pasted")


def save_token(url: str, token: str | None) -> None:
    if token is None:
        remove_private(places.token_file())
    else:
        save_private(places.token_file(), orjson.dumps({"url": url, "token": token}))


def token_for(url: str) -> str | None:
    try:
        stored = orjson.loads(places.token_file().read_bytes())
        token = str(stored["token"]) if stored["url"] == url else None
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError):
        raise KintailError(f"{places.token_file()} cannot be read; remove it, and `kintail connect` again") from None
    if token is not None:
        check_token(url, token)
    return token
