"""The way to a server, as the environment has it: through which proxy, and trusting whom."""

import os
import ssl
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

import truststore
from yarl import URL

from ..model.errors import KintailError
from .credentials import is_loopback


def proxy_for(url: str) -> URL | None:
    if is_loopback(url):  # A proxy would carry its token off the machine.
        return None
    server, proxies = urlsplit(url), getproxies()
    named = proxies.get(server.scheme) or proxies.get("all")
    if not named or any(_covers(entry, server) for entry in proxies.get("no", "").split(",")):
        return None
    if proxy_bypass(server.hostname or ""):  # The system's own proxy, on macOS, has its own list of exceptions.
        return None
    with suppress(ValueError):  # Its message may hold the proxy's password.
        proxy = URL(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy.with_user(_as_latin(proxy.user)).with_password(_as_latin(proxy.password))
    raise KintailError("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an http:// or https:// URL; correct it or unset it")


def _covers(entry: str, server: SplitResult) -> bool:
    """Whether an entry of NO_PROXY covers the server."""
    name = entry.strip().lower().rpartition("://")[2].rstrip("/")
    domain = name.lstrip("*.")
    return name == "*" or any(domain and f".{host}".endswith(f".{domain}") for host in (server.hostname, server.netloc))


def _as_latin(text: str | None) -> str | None:
    """The client encodes credentials as Latin-1, and proxies expect UTF-8."""
    return text and text.encode().decode("latin-1")


def authorities(url: str) -> ssl.SSLContext:
    file, folders = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if not (url.startswith("https://") and (file or folders)):
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # On macOS, the keychain.
    try:
        return ssl.create_default_context(cafile=file, capath=folders)
    except OSError:
        raise KintailError("SSL_CERT_FILE names no readable file of PEM certificates; correct it or unset it") from None
