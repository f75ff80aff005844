"""What the web pages know of the server that they run in."""

from dataclasses import dataclass

from ..model.settings import Settings


@dataclass(frozen=True, slots=True)
class Site:
    tls: bool
    """Clients reach it over TLS: its own, or a proxy's."""
    names: tuple[str, ...]
    """The host names by which it may be addressed, beyond those of loopback."""
    settings: Settings
