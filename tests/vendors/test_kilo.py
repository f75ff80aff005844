"""Where Kilo differs from OpenCode."""

import secrets

import pytest

from remains import archived_bytes
from vendor_tables import Database


@pytest.fixture
def kilo(home):
    return Database(home, "kilo/children", ".local/share/kilo/kilo.db")


def test_file_with_opencodes_name_in_kilos_folder_is_kilos(machine, kilo):
    kilo.path.rename(kilo.path.with_name("opencode-beta.db"))
    assert [session["vendor"] for session in machine.capture().values()] == ["kilo"] * 3


def test_credentials_in_the_database_are_not_archived(machine, kilo):
    key = secrets.token_hex()
    [(session,)] = kilo.run("SELECT id FROM session LIMIT 1")
    kilo.add("session_share", session_id=session, id="share", secret=key, url=key, time_created=1, time_updated=1)
    assert machine.capture()
    assert key.encode() not in archived_bytes()


def test_child_with_only_copied_messages_is_not_listed(machine, kilo):
    [(copy,)] = kilo.run("SELECT id FROM session WHERE parent_id IS NOT NULL LIMIT 1")
    kilo.run("UPDATE session SET time_created = time_created + 600000 WHERE id = ?", copy)
    sessions = machine.capture()
    assert (len(sessions), copy in sessions) == (2, False)
