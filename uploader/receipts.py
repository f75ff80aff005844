"""The receipts that prove a kintail server still has all that it acknowledged.

Every request shows them. An acknowledgement vouches for those that its request showed, and takes their place. So a
receipt from before a restore is never dropped, however requests overlap and whichever replies are lost.
"""

import re
import secrets

from ..archive import Archive
from ..model.wire import RECEIPT_PATTERN

_RECEIPT = re.compile(RECEIPT_PATTERN)


class Receipts:
    def __init__(self, archive: Archive, destination: int) -> None:
        self._archive = archive
        self._destination = destination
        self.header = archive.destinations.receipts(destination)
        """This client's id and its receipts. None unless the server is known to be kintail's."""

    def renew(self, native: bool) -> None:
        """Start again with none. Call it in the transaction that puts every stream in doubt."""
        self._save(secrets.token_hex(16) if native else None)

    def replace(self, shown: str | None, receipt: object) -> None:
        """Call it in the transaction that records what was acknowledged."""
        if self.header and shown and isinstance(receipt, str) and _RECEIPT.fullmatch(receipt):
            client, *held = self.header.split()
            self._save(" ".join([client, *(set(held) - set(shown.split()) | {receipt})]))

    def _save(self, header: str | None) -> None:
        self._archive.destinations.set_receipts(self._destination, header)
        self.header = header
