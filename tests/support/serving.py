"""The real `kintail serve`, on a scratch home, and a bare client for it."""

import json
import os
import re
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import pytest

import forked
from harness import eventually
from kintail.archive import Archive
from kintail.model.delivery import Scope
from kintail.model.filter import Filter
from kintail.uploader import credentials
from transcripts import CodexThread


class Served:
    """With no `home`, it has a home and an archive of its own. With one, it serves the test's current archive."""

    def __init__(self, folder, schemas=None, *options, home=None):
        self.home = home or Path(tempfile.mkdtemp(dir=folder))
        self.environment = {"HOME": str(self.home)}
        self.environment["KINTAIL_DATABASE_URL"] = (
            os.environ.get("KINTAIL_DATABASE_URL", "") if home else schemas.fresh() if schemas else ""
        )
        self.log = Path(tempfile.mkdtemp(dir=folder)) / "server.log"
        self.port = 0
        self._options = options
        self._running = ExitStack()
        self._inherited = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ}

    def start(self):
        """On the same port as before, if it has run before."""
        words, said = ["serve", "--port", str(self.port), "--json", *map(str, self._options)], self.log.with_name("out")
        said.write_text("")
        running = forked.running(words, self._inherited | self.environment, os.devnull, said, self.log)
        self.process = self._running.enter_context(running)
        eventually(lambda: said.read_text().endswith("\n") or self.process.poll() is not None)
        assert said.read_text(), self.log.read_text()
        self.url = json.loads(said.read_text())["url"]
        self.port = int(self.url.rpartition(":")[2])

    def stop(self):
        self._running.close()

    def back_up(self):
        self.stop()
        backup = shutil.copytree(self.home, self.home.with_suffix(".backup"))
        self.start()
        return backup

    def restore(self, backup):
        self.stop()
        shutil.rmtree(self.home)
        shutil.copytree(backup, self.home)
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        assert not re.search("Traceback|Exception in", self.log.read_text()), self.log.read_text()

    @contextmanager
    def inside(self):
        """Within the block, this process and the commands it runs use the server's archive."""
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.environment.items():
                patch.setenv(name, value)
            yield

    def token(self, user, write_only=False):
        with self.inside(), Archive(durable=False) as archive, archive.writing():
            return archive.tokens.create(user, write_only)[1]

    def request(self, method, path, token=None, headers=None, **options):
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        with httpx2.Client(verify=False, trust_env=False, timeout=60) as client:
            return client.request(method, self.url + path, headers=headers, **options)

    def connect(self, user="ann", visibility="private", include=(), exclude=(), token=None):
        """Connect the test's own archive to it. Returns the token."""
        token = token or self.token(user)
        credentials.save_token(self.url, token)
        with Archive(durable=False) as archive, archive.writing():
            archive.destinations.connect(
                self.url, Scope(tuple(map(str, include)), tuple(map(str, exclude))), visibility
            )
        return token

    def sessions(self, machine, user="ann"):
        """As `Machine.sessions` gives a client's own."""
        with self.inside():
            return {name: found | {"user": None, "machine": None} for name, found in machine.sessions(user).items()}


class Client:
    """Speaks only the common wire."""

    def __init__(self, served, user, write_only=False):
        self.served, self.token = served, served.token(user, write_only)

    def call(self, method, path, body=None):
        reply = self.served.request(method, path, self.token, content=body and json.dumps(body))
        return reply.status_code, reply.json()

    def start(self, writer, **fields):
        return self.call("POST", "/hooks/session-start/claude", {"session_id": writer.id} | fields)[0]

    def send(self, writer, lines=None, first=0, **fields):
        lines = writer.lines() if lines is None else lines
        body = {"session_id": writer.root.id.replace("-", ""), "agent_id": writer.id if writer.parent else None}
        body |= {"lines": lines, "line_numbers": list(range(first, first + len(lines)))}
        body |= {"vendor": "codex"} if isinstance(writer, CodexThread) else {}
        return self.call("POST", "/hooks/transcript", body | fields)[0]

    def probe(self, writer):
        query = f"?agentId={writer.id}" if writer.parent else ""
        return self.call("GET", f"/api/sessions/{writer.root.id}/last-line{query}")


def seen_by(served, viewer):
    with served.inside(), Archive(viewer) as archive, archive.reading():
        return {(session.owner, session.label) for session in archive.listing.matching(Filter())}
