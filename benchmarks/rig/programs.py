"""Drive kintail and its peers on a scratch home, each with a data folder of its own."""

import json
import shutil
import socket
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from . import require
from .histories import History
from .processes import Background, Ran, background, run, wait_for
from .sink import Sink


class Program:
    name: str

    def __init__(self, executable: Path | str, history: History, **environment: Any) -> None:
        self.executable, self.history = executable, history
        self.environment = {"HOME": history.home, **environment}

    def folder(self, history: History) -> Path:
        return history.home.with_name(self.name)

    @property
    def data(self) -> Path:
        return self.folder(self.history)

    def run(self, *words: Any, **environment: str) -> Ran:
        return run([self.executable, *words], self.environment | environment)

    def start(self, *words: Any) -> AbstractContextManager[Background]:
        return background([self.executable, *words], self.environment)

    def forget(self) -> None:
        shutil.rmtree(self.data, ignore_errors=True)

    def size(self) -> int:
        """Everything in its folder, write-ahead log included."""
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file())


class Kintail(Program):
    name = "kintail"

    def __init__(self, history: History, executable: str | None = None, name: str = name) -> None:
        """Without an `executable`, it is the one beside this Python. Each `name` has an archive of its own."""
        self.name = name
        data, ours = self.folder(history), Path(sys.executable).with_name("kintail")
        super().__init__(executable or ours, history, XDG_DATA_HOME=data, XDG_CONFIG_HOME=data)

    def json(self, *words: Any) -> Any:
        return json.loads(self.run(*words, "--json").output)

    def capture(self) -> Ran:
        return self.run("import", "--json")

    def check(self) -> None:
        listed = {session["id"]: session for session in self.json("list")}
        self.history.check_listed(self.name, listed, ("parent", "verdict", "input_tokens", "output_tokens"))

    def connect(self, sink: Sink) -> None:
        self.run("connect", sink.url, "--all")

    def push(self, sink: Sink) -> Ran:
        self.connect(sink)
        ran = self.run("push", "--json")
        report, held = json.loads(ran.output), sum(map(len, sink.lines.values()))
        require(report["lines_owed"] == 0 and report["lines"] == held, f"the server holds {held} lines after {report}")
        self.history.check_arrived(self.name, sink)
        return ran

    @contextmanager
    def daemon(self) -> Iterator[int]:
        with self.start("watch") as daemon:
            wait_for(lambda: daemon.has_said("caught up"), "kintail to catch up")
            yield daemon.process.pid
            daemon.has_said("")

    @contextmanager
    def undone_afterwards(self) -> Iterator[None]:
        """Put the archive back as it was, which is quicker than another import."""
        kept = shutil.copytree(self.data, self.data.with_suffix(".kept"))
        yield
        self.forget()
        kept.rename(self.data)


class Agentsview(Program):
    name = "agentsview"

    def __init__(self, executable: str, history: History) -> None:
        quiet = {"AGENTSVIEW_TELEMETRY_ENABLED": 0, "AGENTSVIEW_DISABLE_UPDATE_CHECK": 1}
        data = self.folder(history)
        super().__init__(executable, history, AGENTSVIEW_DATA_DIR=data, AWS_EC2_METADATA_DISABLED="true", **quiet)
        self._port = 0

    @staticmethod
    def plain(name: str | None) -> str | None:
        """An id as the vendor spells it."""
        return name and name.removeprefix("codex:").removeprefix("agent-")

    def capture(self) -> Ran:
        return self.run("sync", AGENTSVIEW_NO_DAEMON="1")

    def check(self) -> None:
        """Only that each session is there: its lineage and tokens follow rules of its own."""
        with closing(apsw.Connection(str(self.data / "sessions.db"))) as database:
            rows = database.execute("SELECT id FROM sessions WHERE message_count > 0").fetchall()
        self.history.check_listed(self.name, {self.plain(name): {"id": name} for (name,) in rows}, ())

    def get(self, path: str) -> Any:
        with urllib.request.urlopen(f"http://127.0.0.1:{self._port}/api/v1/{path}", timeout=60) as reply:
            return json.load(reply)

    @contextmanager
    def daemon(self) -> Iterator[int]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        with self.start("serve", "--no-browser", "--no-update-check", f"--port={self._port}") as daemon:
            wait_for(lambda: daemon.has_said("listening at"), "agentsview to listen")
            wait_for(lambda: not self.get("sync/status")["startup_pending"], "agentsview to catch up")
            yield daemon.process.pid
            daemon.has_said("")


class Kcap(Program):
    name = "kcap"

    def __init__(self, executable: str, history: History) -> None:
        super().__init__(executable, history, KCAP_CONFIG_DIR=self.folder(history), KCAP_TELEMETRY=0)

    def push(self, sink: Sink) -> Ran:
        self.forget()
        options = ("--codex", "--claude", "--all", "--yes", "--min-lines", "1", "--skip-title", "--no-update-check")
        ran = self.run("import", *options, KCAP_URL=sink.url)
        self.history.check_arrived(self.name, sink)  # It exits 0 even when sessions fail.
        return ran
