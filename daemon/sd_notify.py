"""Report the daemon's state to systemd, over NOTIFY_SOCKET. Without that variable, nothing is sent."""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import Literal, get_args

Loop = Literal["capture", "upload"]

_FEEDS = 100  # At most, in one watchdog period. So nearly all of the period is left for a long round.


class Notifier:
    """Sends systemd's notifications: readiness, stopping, and the watchdog's keep-alive."""

    def __init__(self) -> None:
        address, period = os.environ.get("NOTIFY_SOCKET", ""), os.environ.get("WATCHDOG_USEC", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = period.isdecimal() and os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._spacing = int(period) / 1e6 / _FEEDS if watched else None
        self._lock = threading.Lock()
        self._awaited: set[Loop] = set(get_args(Loop))
        self._feed_at = 0.0

    def ready(self, status: str) -> None:
        self._send(f"READY=1\nSTATUS={' '.join(status.split())}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def progressed(self, loop: Loop) -> None:
        """Note a loop's round, and feed the watchdog once every loop has made one.

        A round that fails counts too: a restart would not free a disk or bring a server back.
        """
        if self._spacing is None:
            return
        with self._lock:
            self._awaited.discard(loop)
            if not self._awaited and time.monotonic() >= self._feed_at:
                self._awaited.update(get_args(Loop))
                self._feed_at = time.monotonic() + self._spacing
                self._send("WATCHDOG=1")

    def standing_by(self, reason: str) -> None:
        """Report that the loops cannot start yet, in a way that neither blocks `systemctl` nor trips the watchdog."""
        self.ready(f"waiting: {reason}")
        self._send("WATCHDOG=1")

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(1.0)
                channel.sendto(message.encode(errors="replace"), self._address)


notifier = Notifier()
