#!/usr/bin/env python3
"""Upload from many clients to the real server, then check that every line is stored once and counted once.

Each engine gets a steady run, for the figures, and one in which a server is killed again and again. On PostgreSQL two
servers share the archive, and a client tries the other after a failure. KINTAIL_TEST_DATABASE_URL names the database;
without it only SQLite runs. The clients send what kintail's would, with receipts and zstd, but skip its redaction so
that the server is what is measured. `--batch 1` sends as running daemons do, one line to a request.
"""

import argparse
import http.client
import json
import os
import random
import secrets
import statistics
import sys
import sysconfig
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))

import databases
from kintail.archive import Archive
from kintail.archive.viewing.viewers import Role
from kintail.importer.maintenance.generations import raw_sources
from kintail.model.compression import zstd
from kintail.model.filter import Filter
from serving import Served
from transcripts import ClaudeSession

OUTPUT_BYTES = 4000  # Of each tool call.
UPTIME = (0.5, 2.0)  # Seconds that the victim lives once it is serving.
GIVE_UP = 120


class Stream(NamedTuple):
    user: str
    writer: ClaudeSession
    batches: list[bytes]


class Client:
    def __init__(self, token: str, servers: list[Served], first: int) -> None:
        self.waits: list[float] = []
        self.retries = 0
        self._token, self._id, self._receipt = token, secrets.token_hex(16), ""
        self._connections = [http.client.HTTPConnection("127.0.0.1", s.port, timeout=GIVE_UP) for s in servers]
        self._turn = first

    def upload(self, streams: list[Stream]) -> None:
        for body in (body for stream in streams for body in stream.batches):
            began = time.monotonic()
            while not self._send(body):
                assert time.monotonic() - began < GIVE_UP, "no server answers"
                self.retries, self._turn = self.retries + 1, self._turn + 1
                time.sleep(0.05)
            self.waits.append(time.monotonic() - began)
            self._turn += 1  # As behind a load balancer.
        for connection in self._connections:
            connection.close()

    def _send(self, body: bytes) -> bool:
        connection = self._connections[self._turn % len(self._connections)]
        headers = {"Authorization": f"Bearer {self._token}", "Content-Encoding": "zstd"}
        headers["Kintail-Receipts"] = f"{self._id} {self._receipt}".strip()
        try:
            connection.request("POST", "/hooks/transcript", body, headers)
            reply = connection.getresponse()
            answer = reply.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            return False
        assert reply.status == 200, answer  # A 412 would mean that something acknowledged was lost.
        self._receipt = json.loads(answer)["receipt"]
        return True


def family(user: str, home: Path, options: argparse.Namespace, code: str) -> list[Stream]:
    root = ClaudeSession(home).ask()
    writers = [root, ClaudeSession(home, root).ask()]
    for writer in writers:
        for _ in range(options.calls):
            start = random.randrange(len(code) - OUTPUT_BYTES)
            writer.work(code[start : start + OUTPUT_BYTES])
        writer.answer()
    return [Stream(user, writer, batches(writer, options.batch)) for writer in writers]


def batches(writer: ClaudeSession, size: int) -> list[bytes]:
    root = {"vendor": "claude", "name": writer.root.id}
    name = {"vendor": "claude", "name": writer.id, "scope": writer.root.id} if writer.parent else root
    verdict = "subagent" if writer.parent else "not_subagent"
    source = {"session": name, "header": name, "verdict": verdict, "name": writer.path.stem, "generation": 1}
    source |= {"itemized": False, "root": "/", "path": str(writer.path.relative_to(writer.home)), "modified_at": 1}
    facts = {"session": name, "description": {"verdict": verdict, "state": "completed"}}
    facts |= {"link": {"parent": root, "kind": "spawn"}} if writer.parent else {}
    additions = {"machine": "laptop", "sender": "daemon", "source": source}
    lines = writer.path.read_text().split("\n")[:-1]
    bodies = (
        {
            "session_id": writer.root.id,
            "agent_id": writer.id if writer.parent else None,
            "lines": lines[first : first + size],
            "line_numbers": list(range(len(lines)))[first : first + size],
            "kintail": additions | {"facts": None if first else facts, "updated_at": 1 + first},
        }
        for first in range(0, len(lines), size)
    )
    return [zstd.compress(json.dumps(body).encode(), 1) for body in bodies]


def keep_killing(victim: Served, done: threading.Event) -> int:
    kills = 0
    while not done.wait(random.uniform(*UPTIME)):
        victim.stop()
        victim.start()
        kills += 1
    return kills


def cpu_seconds(servers: list[Served]) -> float:
    """The CPU time that the servers have used, without PostgreSQL's own."""
    return sum(sum(psutil.Process(server.process.pid).cpu_times()[:2]) for server in servers)


def faults(served: Served, streams: list[Stream]) -> int:
    """The sessions that are missing, extra, or wrong in their bytes, parent or tokens."""
    expected = {(user, w.id): (w.path.read_bytes(), w.parent and w.parent.id, w.spent) for user, w, _ in streams}
    with served.inside(), Archive(Role.OPERATOR) as archive, archive.reading():
        found = {
            (s.owner, s.label): (
                b"".join(piece for o in raw_sources(archive, s) for piece in archive.chunks.read(o.id, 0, o.size)),
                s.parent and archive.listing.label(s.parent),
                [s.input_tokens, s.output_tokens],
            )
            for s in archive.listing.matching(Filter())
        }
    return sum(expected.get(key) != found.get(key) for key in expected | found)


def run(folder: Path, work: list[list[Stream]], postgres: bool, killing: bool) -> dict[str, Any]:
    with ExitStack() as stack, ThreadPoolExecutor(len(work) + 1) as pool:
        schemas = stack.enter_context(closing(databases.Schemas())) if postgres else None
        servers = [Served(folder, schemas) for _ in range(2 if postgres else 1)]
        servers[-1].environment = servers[0].environment
        list(pool.map(stack.enter_context, servers))  # At once, so that both find no tables.
        clients = [Client(servers[0].token(streams[0].user), servers, turn) for turn, streams in enumerate(work)]
        done, began, cpu_before = threading.Event(), time.monotonic(), cpu_seconds(servers)
        killer = pool.submit(keep_killing, servers[0], done) if killing else None
        try:
            list(pool.map(Client.upload, clients, work))
        finally:
            seconds = time.monotonic() - began
            done.set()
            kills = killer.result() if killer else 0
        cpu, requests = cpu_seconds(servers) - cpu_before, sum(len(client.waits) for client in clients)
        streams = [stream for streams in work for stream in streams]
        lines = sum(stream.writer.path.read_bytes().count(b"\n") for stream in streams)
        waits = statistics.quantiles([wait for client in clients for wait in client.waits], n=100)
        with servers[0].inside(), Archive() as archive:
            stored = archive.database.size()
        return {
            "engine": "postgres" if postgres else "sqlite",
            "kills": kills,
            "retries": sum(client.retries for client in clients),
            "lines": lines,
            "megabytes": round(sum(stream.writer.path.stat().st_size for stream in streams) / 1e6, 1),
            "stored_megabytes": round(stored / 1e6, 1),
            "lines_a_second": round(lines / seconds),
            "requests_a_second": round(requests / seconds),
            "cpu_ms_a_request": None if killing else round(1000 * cpu / requests, 2),
            "median_ms": round(1000 * waits[49]),
            "p99_ms": round(1000 * waits[98]),
            "wrong_sessions": faults(servers[0], streams),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50, help="each is a user of its own (50)")
    parser.add_argument("--families", type=int, default=4, help="for each client: a root and a child (4)")
    parser.add_argument("--calls", type=int, default=100, help="tool calls in each session (100)")
    parser.add_argument("--batch", type=int, default=50, help="lines in a request (50)")
    options = parser.parse_args()
    random.seed(0)
    code = "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in [name for name in os.environ if name.startswith("XDG_")]:
            del os.environ[name]
        os.environ["HOME"] = scratch
        work = [
            [stream for _ in range(options.families) for stream in family(f"user{n}", folder / str(n), options, code)]
            for n in range(options.clients)
        ]
        wrong = 0
        for postgres in (False, True) if databases.SERVER else (False,):
            for killing in (False, True):
                result = run(folder, work, postgres, killing)
                print(json.dumps(result), flush=True)
                wrong += result["wrong_sessions"]
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
