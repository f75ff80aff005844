"""Apply one request to a user's part of the archive, inside one transaction."""

from hashlib import sha256

import orjson

from ..archive import Archive
from ..archive.inbox import Upload
from ..importer.derive.deriver import Deriver
from ..importer.derive.rebuild import adopt_plugins
from ..importer.derive.received import Given
from ..importer.sources import append
from ..model import clock
from ..model.digest import digest
from ..model.session import Visibility
from ..model.source import Source
from ..model.wire import DELETED, Description, Name, SentSource, SessionMetadata, dashed
from ..vendors import PLUGINS
from ..vendors.capabilities import Located, WireStream
from ..vendors.fields import moment, word
from .refusal import RefusalError
from .requests import Additions, Address, Hook, Lines, visibility

_SYNTHETIC = 1_000_000_000  # Some clients number the lines that they make up from here.
_ROOT = "upload:"
_DELETED = "this session was deleted, and is not taken again"
_HEAD = 1024


def refuse_deleted(*uploads: Upload | None) -> None:
    if any(upload and upload.deleted for upload in uploads):
        raise RefusalError(DELETED, _DELETED)


def share(archive: Archive, root: Upload, level: Visibility) -> None:
    """Of all that was uploaded under the root."""
    root.visibility = level
    archive.inbox.save(root)
    for upload in archive.inbox.family(root.session_id):
        for session in _sessions_of(archive, upload):
            _set_visibility(archive, session, level)


def _set_visibility(archive: Archive, session: int, level: Visibility) -> None:
    """Any stream can name any of the user's sessions, which must be no way to share one."""
    if level == "team":
        shown = session, *archive.sessions.merged_into(session)
        level = "private" if any(map(archive.inbox.is_under_private_root, shown)) else level
    archive.sessions.set_visibility(session, level)


def _sessions_of(archive: Archive, upload: Upload) -> set[int]:
    held = {session for source in archive.inbox.sources(upload.id) for session in archive.sources.held_in(source)}
    return held | ({upload.session} if upload.session else set())


class Intake:
    def __init__(self, archive: Archive, address: Address, *, deriving: bool) -> None:
        """Without `deriving`, what arrives is only archived."""
        self.lines = 0
        self._archive = archive
        self._address = address
        self._deriver = Deriver(archive) if deriving else None
        self._root = archive.inbox.find_or_create(address.session_id, "")
        self._upload = archive.inbox.find_or_create(*address) if address.agent_id else self._root
        self._grew = False
        refuse_deleted(self._root, self._upload)
        if self._deriver and adopt_plugins(archive, self._deriver):
            for source in map(archive.sources.get, archive.sources.underived()):
                self._derive(source)

    def start(self, hook: Hook) -> None:
        upload = self._upload
        upload.started, upload.stopped = True, False
        upload.path, upload.cwd = word(hook.transcript_path), word(hook.cwd)
        upload.born = moment(hook.started_at)
        self.describe(hook)

    def describe(self, hook: Hook) -> None:
        """A repeat may make a session private, but never shares one."""
        level, before = visibility(hook.default_visibility), self._root.visibility
        if hook.default_visibility and level != before and before != "private":
            share(self._archive, self._root, level)
        self._finish(hook.kintail)

    def stop(self, hook: Hook) -> None:
        self._upload.stopped = True
        self._finish(hook.kintail)

    def set_title(self, hook: Hook) -> None:
        self._upload.title = word(hook.title)
        self._pass_on_hints()
        self._finish(hook.kintail)

    def append(self, batch: Lines) -> None:
        upload, taken = self._upload, list[bytes]()
        last: bytes | None = None
        for number, text in sorted(zip(batch.line_numbers, batch.lines, strict=True), key=lambda pair: pair[0]):
            if number >= _SYNTHETIC and number > upload.synthetic_mark:
                upload.synthetic_mark = number
                taken.append(text.encode())
            elif _SYNTHETIC > number > upload.mark:
                upload.mark, last = number, text.encode()
                taken.append(last)
        if last is not None:
            upload.mark_hash = sha256(last).hexdigest()
        if taken:
            self.lines, sent = len(taken), batch.kintail.source
            head = digest(taken[0][:_HEAD])
            source = self._sent_source(sent, head) if sent else self._plain_source(batch.vendor, head)
            source.modified_at = max(source.modified_at, sent.modified_at if sent else clock.now())
            # To JSON a newline is white space, and a line that holds one must stay one line.
            self._store(source, b"".join(line.replace(b"\n", b" ") + b"\n" for line in taken))
            upload.session, unknown = self._archive.sources.get(source.id).session or upload.session, not upload.session
            if unknown and not sent and upload.session:
                self._refuse_erased(upload.session)
                self._pass_on_hints()
        self._finish(batch.kintail)

    def _finish(self, additions: Additions) -> None:
        archive, upload = self._archive, self._upload
        upload.machine = word(additions.machine) or upload.machine
        if facts := additions.facts:
            upload.session = self._admitted(facts.session)
            self._state(facts, "facts")
        archive.inbox.save(upload)
        if self._grew and self._root.visibility is None:  # From here on, no start can share it.
            share(archive, self._root, "private")
        if self._deriver:
            self._deriver.apply()
        if self._grew:
            aliases = archive.sessions.merged_into(upload.session) if facts and upload.session else []
            unowned = {alias for alias in aliases if not archive.inbox.of_session(alias)}
            for session in _sessions_of(archive, upload) | unowned:
                _set_visibility(archive, session, self._root.visibility or "private")
                archive.sessions.set_machine(session, upload.machine)
            if facts and upload.session and (host := archive.sessions.get(upload.session).merged_into):
                _set_visibility(archive, host, archive.sessions.get(host).visibility)

    def _admitted(self, name: Name) -> int:
        """A deleted session is refused under any other address too."""
        session = self._archive.sessions.find_or_create(name.vendor, name.ref)
        self._refuse_erased(session)
        return session

    def _refuse_erased(self, session: int) -> None:
        if self._archive.tombstones.is_erased(session):
            raise RefusalError(DELETED, _DELETED)

    def _pass_on_hints(self) -> None:
        """What the lifecycle requests said, once the lines have told whose stream it is."""
        upload = self._upload
        if upload.session and (upload.title or upload.cwd):
            session = self._archive.sessions.get(upload.session)
            hints = Description(title=upload.title, cwd=upload.cwd)
            self._state(SessionMetadata(Name(session.vendor, session.name, session.scope), hints), "hints")

    def _state(self, metadata: SessionMetadata, what: str) -> None:
        """One source for each session, whichever stream brings it, so that the latest version holds."""
        sources, named = self._archive.sources, metadata.session
        name, line = f"/{what}/{named.scope}/{named.name}", orjson.dumps(metadata) + b"\n"
        if known := sources.named(named.vendor, name):
            source = sources.get(known[0])
            if b"".join(self._archive.chunks.read(source.id, max(source.size - len(line), 0), source.size)) == line:
                return
        else:
            source = sources.create(named.vendor, name, "statement", _ROOT, f"{what}/{named.name}", None)
            source.session = self._upload.session
        source.modified_at = clock.now()
        self._store(source, line)

    def _sent_source(self, sent: SentSource, head: int) -> Source:
        key = digest(orjson.dumps([sent.session, sent.name, sent.generation, sent.itemized, sent.shift]))
        if known := self._archive.inbox.source(self._upload.id, key):
            return self._archive.sources.get(known)
        self._admitted(sent.session)
        given = Given(sent.session, sent.header, sent.verdict, sent.continues, sent.born, stated=True)
        return self._create(key, sent.session.vendor, sent.name, sent.root, sent.path, head, given)

    def _plain_source(self, vendor: str | None, head: int) -> Source:
        vendor = vendor or next((p.name for p in PLUGINS.values() if not p.wire_format.named_in_batches), "unnamed")
        key = digest(vendor.encode())
        if known := self._archive.inbox.source(self._upload.id, key):
            return self._archive.sources.get(known)
        root, agent = map(dashed, self._address)
        stream = WireStream(root, agent or None, self._upload.path or "", self._upload.born)
        path, header = PLUGINS[vendor].locate(stream) if vendor in PLUGINS else Located(f"{agent or root}.jsonl")
        given = None
        if header:
            name, under = Name(vendor, *header.session[:2]), Name(vendor, root) if agent else None
            given = Given(name, name, header.verdict, header.continues, header.born, under=under)
        return self._create(key, vendor, path, _ROOT, path, head, given)

    def _create(self, key: int, vendor: str, name: str, root: str, path: str, head: int, given: Given | None) -> Source:
        # No name of a statement's source can be among these, which lack its leading slash.
        source = self._archive.sources.create(vendor, name.lstrip("/"), "transcript", root, path, head)
        source.given = orjson.dumps(given).decode() if given else None
        self._archive.inbox.add_source(self._upload.id, key, source.id)
        return source

    def _store(self, source: Source, data: bytes) -> None:
        append(self._archive, source, data, source.modified_at)
        self._grew = True
        self._derive(source)

    def _derive(self, source: Source) -> None:
        """Lines of a vendor with no plugin here wait for one."""
        if self._deriver and source.vendor in PLUGINS:
            for _ in self._deriver.catch_up(source.id):
                pass
