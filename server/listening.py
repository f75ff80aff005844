"""The socket, and uvicorn on it."""

import ipaddress
import socket
import ssl
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple

import uvicorn

from ..model.errors import KintailError
from ..model.system import log, memory
from . import scrubbing
from .app import application
from .archives import Archives
from .protocol import HttpProtocol
from .site import Site

_CONNECTIONS = 8  # To the archive. Deriving holds the GIL, so more would only wait.
_KEEP_ALIVE = 75  # Seconds. Longer than clients and proxies keep theirs, so that they hang up first.
_LAST_REQUESTS = 10  # Seconds that requests get to finish when the server is told to stop.


class Certificate(NamedTuple):
    chain: str
    key: str | None


def bind(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "not a host name"
        raise KintailError(f"cannot listen on {host} port {port}: {reason}; choose another --host or --port") from None
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def serve(site: Site, listener: socket.socket, certificate: Certificate | None, ready: Callable[[], None]) -> None:
    """Serve until a signal comes. `ready` is called once connections are being queued."""
    log.configure()
    log.include_library("uvicorn")
    memory.economize()
    with closing(Archives(_CONNECTIONS)) as archives:
        config = uvicorn.Config(
            application(site, archives),
            ssl_certfile=certificate.chain if certificate else None,
            ssl_keyfile=certificate.key if certificate else None,
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            http=HttpProtocol,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_graceful_shutdown=_LAST_REQUESTS,
        )
        try:
            config.load()
        except ssl.SSLError as error:
            raise KintailError(f"the TLS files must be a PEM certificate and its key ({error.strerror})") from None
        listener.listen(config.backlog)
        ready()
        with suppress(KeyboardInterrupt), scrubbing.in_background():
            uvicorn.Server(config).run([listener])
