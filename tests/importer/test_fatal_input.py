"""Input that kills the process costs one run and only itself, and a kill from outside blames nothing."""

import json
import os
import signal

import httpx2
import pytest

from harness import eventually
from kintail.model import places
from serving import Served

PLUGIN = """
import os, signal
from kintail.model.facts import Header, Message
from kintail.model.session import Ref
from kintail.vendors.plugin import Claimed, Plugin

def die(where):
    if where == {where!r} and not os.path.exists(__file__ + ".cured"):
        if {once}:
            open(__file__ + ".cured", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)

class Frail(Plugin):
    name, version, folders = "frail", {version}, ("logs",)

    def roots(self, home, environment):
        return [home / ".frail"]

    def claim(self, path):
        return Claimed("transcript", path)

    def judge(self, path, record, intact):
        return Header(Ref(record["session"]), "not_subagent")

    def messages(self, record):
        return [Message(record["text"], "user", "text", record["text"])]

    def reader(self, path, header, memory, facts):
        if header.session.name == "bad":
            die("file")

        def read(record):
            if record["text"] == "poison":
                die("line")
            facts.traits(header.session).saw(1)
            facts.messages(header.session, self.messages(record), 1, inherited=False)

        return read
"""
TEXTS = {"a": ["one"], "bad": ["before", "poison", "after"], "c": ["two"]}
KILLED = -signal.SIGKILL


def lines(name):
    return [json.dumps({"session": name, "text": text}) for text in TEXTS[name]]


@pytest.fixture
def install(machine, monkeypatch):
    """Installs a plugin that kills its process at a `line`, or for a whole `file`."""
    site = machine.folder / "site"
    (site / "frail-1.dist-info").mkdir(parents=True)
    (site / "frail-1.dist-info/METADATA").write_text("Name: frail\nVersion: 1\n")
    (site / "frail-1.dist-info/entry_points.txt").write_text("[kintail.vendors]\nfrail = frail:Frail\n")
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(where, version=1, once=False):
        (site / "frail.py").write_text(PLUGIN.format(where=where, version=version, once=once))

    return install


@pytest.fixture
def logs(home):
    (folder := home / ".frail/logs").mkdir(parents=True)
    for name in TEXTS:
        (folder / name).write_text("\n".join(lines(name)) + "\n")
    return folder


def said(machine, name):
    return [message["text"] for message in machine.json("show", name)["messages"]]


def listed(machine):
    return sorted(session["id"] for session in machine.json("list"))


def test_fatal_line_is_archived_and_named_and_read_once_the_plugin_is_mended(machine, install, logs):
    install("line")
    machine.run("import", status=KILLED)
    assert machine.json("import")["sessions"] == 3
    (damaged,) = machine.json("status")["damaged"]
    assert (damaged["path"], damaged["first_line"], damaged["lines"]) == (str(logs / "bad"), 2, 1)
    assert said(machine, "bad") == ["before", "after"]
    (logs / "bad").unlink()
    install(None, version=2)
    machine.run("import")
    assert said(machine, "bad") == TEXTS["bad"]


def test_daemon_sets_a_fatal_file_aside_and_a_later_start_tries_it_again(machine, install, logs):
    install("file")
    machine.run("watch", status=KILLED)
    with machine.running("watch") as daemon:
        eventually(lambda: "caught up" in machine.log.read_text())
        status = machine.json("status")
        assert (daemon.poll(), status["attention"], listed(machine)) == (None, True, ["a", "c"])
    assert [(entry["path"], "crashes" in entry["reason"]) for entry in status["unreadable"]] == [
        (str(logs / "bad"), True)
    ]
    install(None)
    assert machine.json("import")["unreadable_files"] == 0
    assert said(machine, "bad") == TEXTS["bad"]


def test_rebuild_ends_though_an_archived_source_is_fatal(machine, install, logs):
    install(None)
    machine.run("import")
    (logs / "bad").unlink()
    install("file", version=2)
    machine.run("import", status=KILLED)
    assert machine.json("import")["damaged_lines"] == 3
    assert machine.sql("SELECT id FROM sources WHERE derived < whole") == []
    assert said(machine, "c") == TEXTS["c"]


def test_kill_that_does_not_recur_blames_nothing(machine, install, logs):
    install("line", once=True)
    machine.run("import", status=KILLED)
    summary = machine.json("import")
    assert [summary[key] for key in ("new_lines", "unreadable_files", "damaged_lines")] == [5, 0, 0]
    assert list(places.data_folder().glob("*.underway")) == []


@pytest.mark.parametrize(("where", "kept"), [("line", ["before", "after"]), ("file", None)])
def test_server_takes_the_request_that_killed_it(machine, install, where, kept):
    def send(name):
        body = {"session_id": name, "vendor": "frail", "lines": lines(name), "line_numbers": [*range(len(TEXTS[name]))]}
        return served.request("POST", "/hooks/transcript", token, json=body).status_code

    install(where)
    served = Served(machine.folder)
    served.environment["PYTHONPATH"] = os.environ["PYTHONPATH"]
    with served, served.inside():
        token = served.token("ann")
        with pytest.raises(httpx2.TransportError):
            send("bad")
        served.stop()
        served.start()
        assert [send("bad"), send("a")] == [200, 200]
        assert served.request("GET", "/api/sessions/bad/last-line", token).json()["last_line_number"] == 2
        if kept:
            assert said(machine, "bad") == kept
