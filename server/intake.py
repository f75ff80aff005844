"""Apply one request to a user's part of the archive, inside one transaction."""

from hashlib import sha256

import orjson

from ..archive import Archive
from ..archive.serving.inbox import Cursor, Upload
from ..importer.derive.deriver import Deriver
from ..importer.derive.rebuild import adopt_plugins
from ..importer.sources import append
from ..model import clock
from ..model.source import Source
from ..model.wire import Description, Name, SentSource, SessionMetadata
from ..vendors import PLUGINS
from ..vendors.fields import moment, word
from . import requests, visibility
from .deletion import admitted, refuse_deleted, refuse_erased
from .limits import refuse_if_full
from .requests import Additions, Address, Hook, Lines
from .stream_sources import UPLOAD_ROOT, StreamSources, key_of

_SYNTHETIC = 1_000_000_000  # Some clients number the lines that they make up from here.
_ROW = 256  # Bytes that a stream counts against the quota, beyond its texts.

Numbered = list[tuple[int, bytes]]


def high_water_mark(archive: Archive, address: Address, sender: str | None) -> tuple[int, str | None] | None:
    """The number and hash of the stream's last line, or of the last that this sender brought. None if there is none."""
    root = archive.inbox.find(address.session_id, "")
    upload = archive.inbox.find(*address) if root and address.agent_id else root
    refuse_deleted(root, upload)
    last = archive.inbox.last_cursor(upload.id, sender) if upload and sender else upload
    return (last.mark, last.mark_hash) if last and last.mark >= 0 else None


class Intake:
    """Applies one request to its stream."""

    def __init__(self, archive: Archive, address: Address, *, deriving: bool) -> None:
        """Without `deriving`, what arrives is only archived."""
        self.lines = 0
        self._archive = archive
        self._address = address
        self._deriver = Deriver(archive) if deriving else None
        self._grew = False
        self._added = 0
        """The bytes that the request counts against the user's quota."""
        refuse_if_full(archive.users.account(archive.owner))  # Again, now that no other request can add any.
        self._root = self._stream(address.session_id, "")
        self._upload = self._stream(*address) if address.agent_id else self._root
        self._added -= _size_of_texts(self._upload)
        refuse_deleted(self._root, self._upload)
        if self._deriver and adopt_plugins(archive, self._deriver):
            for source in map(archive.sources.get, archive.sources.underived()):
                self._derive(source)

    def start(self, hook: Hook) -> None:
        upload = self._upload
        upload.started, upload.stopped = True, False
        upload.path = word(hook.transcript_path)
        upload.cwd = word(hook.cwd) or word(next(iter(hook.workspace_roots or ()), None))
        upload.born = moment(hook.started_at)
        self.describe(hook)

    def describe(self, hook: Hook) -> None:
        """Take the request's visibility and metadata. A default never shares a session, nor overrules a choice."""
        level, root = requests.visibility(hook.default_visibility), self._root
        if hook.default_visibility and root.visibility not in (level, "private") and root.chosen_at is None:
            visibility.set_under(self._archive, root, level)
        self._finish(hook.kintail)

    def stop(self, hook: Hook) -> None:
        self._upload.stopped = True
        self._finish(hook.kintail)

    def set_title(self, hook: Hook) -> None:
        self._upload.title = word(hook.title)
        self._pass_on_hints()
        self._finish(hook.kintail)

    def append(self, batch: Lines) -> None:
        numbered = sorted(zip(batch.line_numbers, map(str.encode, batch.lines), strict=True), key=lambda pair: pair[0])
        sender, sent = batch.kintail.sender, batch.kintail.source
        if sender and sent:
            self._merge(numbered, sender, sent)
        else:
            self._append_by_number(numbered, batch.vendor, sent)
        self._finish(batch.kintail)

    def _stream(self, session_id: str, agent_id: str) -> Upload:
        if upload := self._archive.inbox.find(session_id, agent_id):
            return upload
        self._added += _ROW + len(session_id) + len(agent_id)
        return self._archive.inbox.find_or_create(session_id, agent_id)

    def _append_by_number(self, numbered: Numbered, vendor: str | None, sent: SentSource | None) -> None:
        """Store the lines above the stream's high-water mark, as the common wire has it."""
        upload = self._upload
        real = _above(upload.mark, [pair for pair in numbered if pair[0] < _SYNTHETIC])
        synthetic = _above(max(upload.synthetic_mark, _SYNTHETIC - 1), numbered)
        if real:
            upload.mark, upload.mark_hash = _mark_of(real)
        if synthetic:
            upload.synthetic_mark = synthetic[-1][0]
        if taken := [_one_line(line) for _, line in real + synthetic]:
            sources = StreamSources(self._archive, upload, self._address)
            source = sources.described(sent, taken[0]) if sent else sources.plain(vendor, taken[0])
            was_unknown = not upload.session
            self._add_lines(source, taken, sent.modified_at if sent else clock.now())
            if was_unknown and not sent and upload.session:
                refuse_erased(self._archive, upload.session)
                self._pass_on_hints()

    def _merge(self, numbered: Numbered, sender: str, sent: SentSource) -> None:
        """Store the lines that no sender has brought yet. Each sender has a high-water mark of its own."""
        inbox, upload, key = self._archive.inbox, self._upload, key_of(sent)
        last = inbox.last_cursor(upload.id, sender)
        if not (numbered := _above(last.mark if last else -1, numbered)):
            return
        batch = [_one_line(line) for _, line in numbered]
        cursor = last if last and last.key == key else inbox.cursor(upload.id, sender, key)
        sources = StreamSources(self._archive, upload, self._address)
        source, position, new = sources.place(batch, sent, cursor)
        self._added += sources.copied
        mark, mark_hash = _mark_of(numbered)
        if new:
            was_at_end = position == source.size
            self._add_lines(source, new, sent.modified_at)
            position = source.size if was_at_end else position
            if upload.mark < mark < _SYNTHETIC:  # For the clients that name no sender.
                upload.mark, upload.mark_hash = mark, mark_hash
        inbox.save_cursor(Cursor(upload.id, sender, key, source.id, position, mark, mark_hash))

    def _add_lines(self, source: Source, lines: list[bytes], modified_at: int) -> None:
        self.lines = len(lines)
        source.modified_at = max(source.modified_at, modified_at)
        self._store(source, b"".join(line + b"\n" for line in lines))
        self._upload.session = self._archive.sources.get(source.id).session or self._upload.session

    def _finish(self, additions: Additions) -> None:
        archive, upload = self._archive, self._upload
        upload.machine = word(additions.machine) or upload.machine
        if facts := additions.facts:
            upload.session = admitted(archive, facts.session)
            if not self._is_behind(additions):
                upload.described_by, upload.described_at = additions.sender, additions.updated_at
                self._store_metadata(facts, "facts")
        upload.received_at = clock.now()
        archive.inbox.save(upload)
        archive.users.add_stored(self._added + _size_of_texts(upload))
        if self._grew and self._root.visibility is None:  # From here on, no start can share it.
            visibility.set_under(archive, self._root, "private")
        if self._deriver:
            self._deriver.apply()
        if self._grew:
            aliases = archive.sessions.merged_into(upload.session) if facts and upload.session else []
            unowned = {alias for alias in aliases if not archive.inbox.of_session(alias)}
            for session in visibility.sessions_of(archive, upload) | unowned:
                visibility.set_for(archive, session, self._root.visibility or "private")
                archive.sessions.set_machine(session, upload.machine)
            if facts and upload.session and (host := archive.sessions.get(upload.session).merged_into):
                visibility.set_for(archive, host, archive.sessions.get(host).visibility)

    def _is_behind(self, additions: Additions) -> bool:
        """Whether another sender has described the session from later records than this one has."""
        upload, known_until = self._upload, additions.updated_at
        return additions.sender != upload.described_by and 0 < (known_until or 0) < (upload.described_at or 0)

    def _pass_on_hints(self) -> None:
        """Store the title and folder from the lifecycle requests, once the lines have told whose stream it is."""
        upload = self._upload
        if upload.session and (upload.title or upload.cwd):
            session = self._archive.sessions.get(upload.session)
            hints = Description(title=upload.title, cwd=upload.cwd)
            self._store_metadata(SessionMetadata(Name(session.vendor, session.name, session.scope), hints), "hints")

    def _store_metadata(self, metadata: SessionMetadata, what: str) -> None:
        """Append to the session's one source of metadata, whichever stream brings it, so that the latest holds."""
        sources, named = self._archive.sources, metadata.session
        name, line = f"/{what}/{named.scope}/{named.name}", orjson.dumps(metadata) + b"\n"
        if known := sources.named(named.vendor, name):
            source = sources.get(known[0])
            if self._archive.chunks.read_joined(source.id, max(source.size - len(line), 0), source.size) == line:
                return
        else:
            source = sources.create(named.vendor, name, "statement", UPLOAD_ROOT, f"{what}/{named.name}", None)
            source.session = self._upload.session
        source.modified_at = clock.now()
        self._store(source, line)

    def _store(self, source: Source, data: bytes) -> None:
        append(self._archive, source, data, source.modified_at)
        self._grew, self._added = True, self._added + len(data)
        self._derive(source)

    def _derive(self, source: Source) -> None:
        """Interpret the source's new lines. Those of a vendor with no plugin here wait for one."""
        if self._deriver and source.vendor in PLUGINS:
            for _ in self._deriver.catch_up(source.id):
                self._deriver.apply()  # A step at a time, so that a large request's facts are never all in memory.


def _above(mark: int, numbered: Numbered) -> Numbered:
    """The lines numbered above the mark, each number once."""
    kept: Numbered = []
    for number, line in numbered:
        if number > mark:
            kept.append((mark := number, line))
    return kept


def _size_of_texts(upload: Upload) -> int:
    return sum(len(text or "") for text in (upload.machine, upload.path, upload.cwd, upload.title))


def _mark_of(numbered: Numbered) -> tuple[int, str]:
    number, line = numbered[-1]
    return number, sha256(line).hexdigest()


def _one_line(line: bytes) -> bytes:
    """To JSON a newline is white space, and a line that holds one must stay one line."""
    return line.replace(b"\n", b" ")
