"""Drive kintail in a scratch home: as the installed command, or in this process where that is quicker."""

import json
import os
import pty
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import apsw

import databases
import forked
from forked import COMMAND
from kintail.archive import Archive
from kintail.archive.engines.sqlite import SQLite
from kintail.archive.viewing.viewers import Role
from kintail.discovery import roots
from kintail.importer.importer import Importer
from kintail.importer.maintenance.generations import raw_sources
from kintail.importer.message_text import Texts
from kintail.model import places, settings
from kintail.model.delivery import Scope
from kintail.model.filter import Filter
from kintail.uploader.push import push
from kintail.vendors import PLUGINS
from kintail.views.documents import message_document, session_document


def eventually(condition):
    """The limit only keeps a failure from hanging; it is no claim about speed."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@cache
def _empty_archive():
    """Running the migrations for each of thousands of archives would be a sixth of the tests' time."""
    with tempfile.TemporaryDirectory() as folder:
        SQLite(Path(folder, "archive.db"), durable=False).close()
        return Path(folder, "archive.db").read_bytes()


class Machine:
    def __init__(self, folder, monkeypatch, schemas=None):
        self.folder = folder
        self.log = folder / "daemon.log"
        self._monkeypatch = monkeypatch
        self._schemas = schemas
        self.renew()

    def renew(self):
        """Move to an empty home, and an empty archive."""
        self.home = Path(tempfile.mkdtemp(dir=self.folder))
        self._monkeypatch.setenv("HOME", str(self.home))
        if self._schemas:
            self._monkeypatch.setenv("KINTAIL_DATABASE_URL", self._schemas.fresh())
        return self.home

    def sql(self, statement):
        """On a connection of its own, behind kintail's back."""
        if not self._schemas:
            with closing(apsw.Connection(str(places.archive_file()))) as connection:
                return connection.execute(statement).fetchall()
        with databases.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def configure(self, text):
        places.settings_file().parent.mkdir(parents=True, exist_ok=True)
        draft = places.settings_file().with_suffix(".draft")
        draft.write_bytes(text if isinstance(text, bytes) else text.encode())
        draft.replace(places.settings_file())

    def run(self, *words, status=0, stdin=b""):
        done = forked.run(list(map(str, words)), stdin)
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        assert done.returncode == status, done.stderr.decode()
        return done

    def out(self, *words):
        return self.run(*words).stdout.decode()

    def json(self, *words):
        return json.loads(self.out(*words, "--json"))

    def error(self, *words, stdin=b""):
        """The one line with which the command fails."""
        (line,) = self.run(*words, status=1, stdin=stdin).stderr.decode().splitlines()
        return line

    def on_terminal(self, *words, typed=b"", columns=120):
        ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": str(columns)}
        with subprocess.Popen([COMMAND, *words], stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            os.write(ours, typed)
            shown = b""
            with suppress(OSError):
                while piece := os.read(ours, 65536):
                    shown += piece
        os.close(ours)
        return shown.decode()

    def running(self, *words, output=None):
        return forked.running(list(map(str, words)), os.environ, os.devnull, output or self.log, output or self.log)

    @contextmanager
    def daemon(self):
        self.log.write_text("")
        with self.running("watch") as process:
            eventually(lambda: "caught up" in self.log.read_text())
            yield process

    def capture(self, owner=""):
        """Import, and return the sessions by id."""
        if not (self._schemas or os.path.lexists(places.data_folder())):
            places.data_folder().mkdir(0o700, parents=True)
            places.archive_file().touch(0o600)
            places.archive_file().write_bytes(_empty_archive())
        with (
            Archive(durable=False) as archive,
            archive.acting_for(owner),
            closing(Importer(archive, _fail)) as importer,
        ):
            importer.sweep(roots.configured(settings.load(PLUGINS.names)))
            while importer.busy:
                importer.work(4 << 20)
        return self.sessions(owner)

    def sessions(self, owner=""):
        with Archive(Role.OPERATOR) as archive, archive.reading():
            return {s.label: session_document(archive, s) for s in archive.listing.matching(Filter(users=(owner,)))}

    def messages(self, name, owner=None):
        with Archive(Role.OPERATOR) as archive:
            stored = archive.messages.of_session(archive.listing.starting_with(name, owner)[0].id)
            texts = Texts(archive)
            return [message_document(message, texts.of(message)) for message in stored]

    def said(self, name):
        """The texts of the session's own messages."""
        return [message["text"] for message in self.messages(name) if not message["inherited"]]

    def raw(self, name):
        with Archive(Role.OPERATOR) as archive:
            sources = raw_sources(archive, archive.listing.starting_with(name)[0])
            return b"".join(piece for source in sources for piece in archive.chunks.read(source.id, 0, source.size))

    def connect(self, server, include=(), exclude=(), since=None):
        with Archive(durable=False) as archive, archive.writing():
            scope = Scope(tuple(map(str, include)), tuple(map(str, exclude)), since)
            archive.destinations.connect(server.url, scope, "private")

    def deliver(self, timeout=60, close=False):
        """Import and push. Returns the error, if any."""
        self.capture()
        with Archive(durable=False) as archive:
            return push(archive, archive.destinations.connected(), settings.load(PLUGINS.names), timeout, close).error


def _fail(path, error):
    raise error
