import pytest

from arrivals import rebuilt
from kintail.vendors import PLUGINS
from omnigent_store import OmnigentStore
from transcripts import CodexThread


@pytest.mark.both_engines
def test_unknown_records_are_counted_once_and_need_no_attention(machine, home, monkeypatch):
    session = OmnigentStore(home, prefixed=True).conversation().turn()
    session.put("resource_event", {})
    for _ in range(2):
        session.put("hologram", {})
        machine.capture()
    expected = [{"vendor": "omnigent", "type": "hologram", "version": None, "count": 2}]
    assert machine.json("status", "--check")["unknown_records"] == expected
    assert "2 records of type hologram" in machine.out("status")
    monkeypatch.setattr(PLUGINS["omnigent"], "ignores", PLUGINS["omnigent"].ignores | {"hologram"})
    rebuilt(machine, monkeypatch, "omnigent")
    assert machine.json("status")["unknown_records"] == []


def test_files_that_look_like_transcripts_and_are_not_claimed_are_named(machine, home):
    thread, root = CodexThread(home).turn(), home / ".codex"
    (root / "threads").mkdir()
    strays = [root / "threads/moved.jsonl", thread.path.with_name("renamed.jsonl")]
    for stray in strays:
        stray.write_bytes(thread.path.read_bytes())
    (root / "history.jsonl").write_text('{"session_id": "a", "text": "Tidy the app."}\n')
    machine.capture()
    assert [entry["path"] for entry in machine.json("status", "--check")["unclaimed_files"]] == list(map(str, strays))
    assert str(strays[0]) in machine.out("status")
    machine.configure('[capture]\nexclude_vendors = ["codex"]')
    assert machine.json("status")["unclaimed_files"] == []
