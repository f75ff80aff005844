"""What `forget` does about the copies on a server."""

import pytest

from kintail.uploader.kcap.handshake import Announcement
from transcripts import ClaudeSession, CodexThread, lineage


def move_to_another_machine(machine):
    """The agents' files come along, and the archive does not."""
    old, new = machine.home, machine.renew()
    for folder in (".claude", ".codex"):
        if (old / folder).exists():
            (old / folder).rename(new / folder)
    machine.capture()


def test_the_servers_copy_goes_at_once_or_when_the_server_is_back_and_status_tells_which(machine, home, served):
    served.connect()
    root, child, _ = lineage(CodexThread, home)
    assert machine.deliver() is None
    assert f"Deleted the copy on {served.url}." in machine.out("forget", child.id, "--yes")
    assert set(served.sessions(machine)) == {root.id}
    machine.run("status", "--check")
    served.stop()
    assert machine.json("forget", root.id, "--yes")["server"]["deleted"] is False
    assert "may still hold 1 forgotten session" in machine.run("status", "--check", status=1).stdout.decode()
    served.start()
    assert machine.deliver() is None
    assert served.sessions(machine) == {}
    machine.run("status", "--check")


@pytest.mark.both_engines
@pytest.mark.parametrize("exclude", [[], ["/work"]], ids=["in scope", "excluded since"])
def test_a_copy_that_another_archive_sent_is_deleted(machine, home, served, exclude):
    served.connect()
    (root, child, _), other = lineage(ClaudeSession, home), CodexThread(home).turn()
    assert machine.deliver() is None
    move_to_another_machine(machine)
    served.connect(exclude=exclude)
    assert machine.json("forget", child.id, "--yes")["server"]["deleted"]
    assert set(served.sessions(machine)) == {root.id, other.id}
    assert machine.json("forget", root.id, "--yes")["server"]["deleted"]
    assert set(served.sessions(machine)) == {other.id}


def test_a_session_forgotten_before_connecting_is_deleted_and_stays_so_after_a_restore(machine, home, served):
    token = served.connect()
    session = ClaudeSession(home).turn()
    assert machine.deliver() is None
    backup = served.back_up()
    move_to_another_machine(machine)
    machine.run("forget", session.id, "--yes")
    served.connect(token=token)
    assert machine.json("status")["upload"]["deletions_owed"] == 1
    for _ in range(2):
        assert machine.deliver() is None
        assert served.sessions(machine) == {}
        served.restore(backup)


def test_a_session_that_never_left_is_not_named_and_no_other_machine_brings_it_later(machine, home, served):
    served.connect(exclude=["/work"])
    session = ClaudeSession(home).turn()
    machine.capture()
    machine.run("forget", session.id, "--yes")
    with served.inside():
        assert machine.sql("SELECT name FROM sessions UNION SELECT session_id FROM uploads") == []
    move_to_another_machine(machine)
    served.connect()
    assert machine.deliver() is None
    assert (set(machine.sessions()), served.sessions(machine)) == ({session.id}, {})


def test_a_write_only_token_fails_only_if_the_server_holds_a_copy(machine, home, served):
    served.connect()
    sent = ClaudeSession(home).turn()
    assert machine.deliver() is None
    unsent = ClaudeSession(home).turn()
    move_to_another_machine(machine)
    served.connect(token=served.token("ann", write_only=True))
    assert machine.json("forget", unsent.id, "--yes")["server"]["deleted"]
    assert machine.json("forget", sent.id, "--yes")["server"]["error"] == "the token is write-only"
    assert set(served.sessions(machine)) == {sent.id}


def test_a_server_too_old_to_delete_by_hash_does_not_fail_every_push(machine, home, served, monkeypatch):
    announced = Announcement.of
    monkeypatch.setattr(Announcement, "of", lambda reply: announced(reply)._replace(deletes_by_hash=False))
    session = ClaudeSession(home).turn()
    machine.capture()
    machine.run("forget", session.id, "--yes")
    served.connect()
    assert machine.deliver() is None
    assert machine.json("status")["upload"]["deletions_owed"] == 0


@pytest.mark.parametrize("contacted", [False, True])
def test_another_kind_of_server_is_named_to_the_user_and_is_told_nothing(machine, home, server, contacted):
    machine.connect(server)
    if contacted:
        assert machine.deliver() is None
    session = ClaudeSession(home).turn()
    machine.capture()
    assert server.url in machine.out("forget", session.id, "--yes")
    machine.run("status", "--check")
    assert (machine.deliver(), server.seen) == (None, [])
