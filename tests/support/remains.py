"""Look for a text wherever the archive could keep it."""

import uuid

from kintail.archive import Archive
from kintail.model import places
from transcripts import ClaudeSession


def secret():
    """One word to the index, which stores each without the start that it shares with the one before."""
    return f"zq{uuid.uuid4().hex}"


def archived_bytes():
    """Every source's bytes, decompressed."""
    with Archive() as archive, archive.reading():
        sources = map(archive.sources.get, archive.sources.ids())
        return b"".join(piece for source in sources for piece in archive.chunks.read(source.id, 0, source.size))


def remains(word):
    """The places that hold it. The raw files come first, since opening the archive may tidy them."""
    raw = {path.name: path.read_bytes() for path in places.data_folder().glob("*")}
    return [name for name, data in (raw | {"sources": archived_bytes()}).items() if word[-20:].encode() in data]


def spill(session: ClaudeSession, text):
    path = session.root.path.with_suffix("") / f"tool-results/{uuid.uuid4().hex[:9]}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"start {text}")
    session.work(f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\nPreview:\nstart")
    return path
