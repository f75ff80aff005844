"""What a command prints with `--json`."""

from ..views.documents import Document

__all__ = ["Document"]
