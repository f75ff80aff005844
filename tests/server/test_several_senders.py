"""One session that reaches a server from two machines, or twice from one."""

import json
import shutil
from contextlib import contextmanager

import pytest

from kintail.server.overlap import is_same_line
from kintail.uploader.kcap import client
from opencode_store import Database
from serving import Served
from transcripts import ClaudeSession, CodexThread


@pytest.fixture
def served(machine, schemas):
    with Served(machine.folder, schemas) as running:
        running.connect()
        yield running


class Laptop:
    """The same user's second machine."""

    def __init__(self, machine, served, schemas):
        self._machine, self.home = machine, machine.folder / "laptop"
        self._environment = {"HOME": str(self.home), "KINTAIL_DATABASE_URL": schemas.fresh() if schemas else ""}
        with self.inside():
            served.connect()

    @contextmanager
    def inside(self):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self._environment.items():
                patch.setenv(name, value)
            yield

    def sync(self, path):
        copy = self.home / path.relative_to(self._machine.home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy2(path, copy)

    def deliver(self):
        with self.inside():
            assert self._machine.deliver() is None


@pytest.fixture
def laptop(machine, served, schemas):
    return Laptop(machine, served, schemas)


def raw(machine, served, session):
    with served.inside():
        return machine.raw(session.id)


def stored_bytes(machine, served):
    with served.inside():
        return machine.sql("SELECT sum(size) FROM sources WHERE kind = 'transcript'")[0][0]


@pytest.mark.both_engines
@pytest.mark.parametrize("laptop_first", [False, True])
def test_a_synced_session_is_stored_once_whichever_machine_is_ahead(machine, home, served, laptop, laptop_first):
    session = ClaudeSession(home)
    for _ in range(3):
        laptop.sync(session.turn().append(b'{"type":"mode"}\n' * 2).path)
        session.turn()
        if laptop_first:
            laptop.deliver()
        assert machine.deliver() is None
        laptop.deliver()
        assert raw(machine, served, session) == session.path.read_bytes()


def test_a_machine_that_is_behind_does_not_turn_the_session_back(machine, home, served, laptop):
    session = CodexThread(home, age=60).ask()
    laptop.sync(session.path)
    session.answer()
    assert machine.deliver() is None
    laptop.deliver()
    assert served.sessions(machine) == machine.sessions()


def test_a_machine_that_never_saw_the_earlier_generation_adds_nothing(machine, home, served, laptop):
    session = ClaudeSession(home).turn().turn()
    assert machine.deliver() is None
    session.path.unlink()
    for _ in range(3):
        session.turn()
        assert machine.deliver() is None
        laptop.sync(session.turn().path)
        laptop.deliver()
    machine.capture()
    assert raw(machine, served, session) == machine.raw(session.id)


def test_copies_that_part_are_both_kept_and_each_grows_by_its_own_lines(machine, home, served, laptop):
    session = ClaudeSession(home).turn()
    here, there = session.path, laptop.sync(session.path)
    for number in range(3):
        assert machine.deliver() is None
        laptop.deliver()
        for session.path in (here, there):
            session.ask(f"{'Here' if session.path == here else 'There'} {number}.")
    assert machine.deliver() is None
    laptop.deliver()
    assert stored_bytes(machine, served) == here.stat().st_size + there.stat().st_size
    with served.inside():
        said = machine.said(session.id)
    assert [said.count(text) for text in ("Done.", "Here 2.", "There 0.", "There 2.")] == [1] * 4


@pytest.mark.parametrize("laptop_first", [False, True])
def test_a_copy_that_was_synced_in_mid_line_doubles_nothing(machine, home, served, laptop, laptop_first):
    session = ClaudeSession(home).turn()
    line = session.saying("Late.")
    laptop.sync(session.append(line[:30]).path)
    if laptop_first:
        laptop.deliver()
    session.append(line[30:]).turn()
    assert machine.deliver() is None
    laptop.deliver()
    laptop.sync(session.path)
    laptop.deliver()
    assert [line for line in raw(machine, served, session).decode().splitlines() if "placeholder" not in line] == (
        session.lines()
    )


def test_a_synced_database_gives_each_message_once(machine, home, served, laptop):
    database = Database(home, age=86_400)
    session = database.session(1)
    for _ in range(2):
        session.turn()
        shutil.copytree(database.path.parent, laptop.home / ".local/share/opencode", dirs_exist_ok=True)
        session.turn()
        assert machine.deliver() is None
        laptop.deliver()
    lines = raw(machine, served, session).splitlines()
    assert len(set(lines)) == len(lines)
    assert served.sessions(machine) == machine.sessions()


@pytest.mark.parametrize(("before", "after"), [([], ["ACME-[0-9]"]), (["ACME-[0-9]"], []), (["ACME"], ["ME-[0-9]"])])
def test_other_redaction_after_the_servers_restore_doubles_nothing(machine, home, served, before, after):
    machine.configure(f"[upload]\nredact = {before}")
    session = ClaudeSession(home).ask("Fix ACME-1, née A1.").answer("ACME-1 is fixed.")
    assert machine.deliver() is None
    backup = served.back_up()
    session.turn()
    assert machine.deliver() is None
    served.restore(backup)
    machine.configure(f"[upload]\nredact = {after}")
    session.turn()
    assert machine.deliver() is None
    assert raw(machine, served, session).count(b"\n") == len(session.lines())


def test_a_databases_messages_that_come_again_with_other_secrets_hidden_are_stored_once(machine, home, served):
    session = Database(home, age=86_400).session(1).turn("ACME-1 is fixed.", "Fix ACME-1.")
    assert machine.deliver() is None
    backup, before = served.back_up(), raw(machine, served, session)
    session.turn()
    assert machine.deliver() is None
    whole = raw(machine, served, session)
    served.restore(backup)
    machine.configure("[upload]\nredact = ['ACME-[0-9]']")
    assert machine.deliver() is None
    assert before != whole == raw(machine, served, session)


def test_a_stream_begun_by_a_client_that_named_no_sender_goes_on_without_doubling(machine, home, served, monkeypatch):
    session = ClaudeSession(home).ask("Fix ACME-1.")
    with monkeypatch.context() as patch:
        patch.setattr(client, "sender_id", lambda: "")
        assert machine.deliver() is None
    machine.configure("[upload]\nredact = ['ACME-[0-9]']")
    session.answer()
    assert machine.deliver() is None
    assert raw(machine, served, session) == session.path.read_bytes()


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("key [REDACTED] ends", "key abc ends", True),
        ("a [REDACTED] c [REDACTED]", "a b [REDACTED] d", True),
        ("begins[kintail cut 9 characters]", "begins and goes", True),
        ("key [REDACTED] ends", "lock abc ends", False),
        ("key [REDACTED] ends", "key [REDACTED] stops", False),
        (["[REDACTED]", 1], ["abc", 2], False),
        (["[REDACTED]", "x"], ["abc", "y"], False),
        (["[REDACTED]"], ["abc", "abc"], False),
    ],
)
def test_lines_are_the_same_only_if_all_that_both_show_agrees(one, other, same):
    lines = [json.dumps({"text": text}).encode() for text in (one, other)]
    assert (is_same_line(*lines), is_same_line(*reversed(lines))) == (same, same)
