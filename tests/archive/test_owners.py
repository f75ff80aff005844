"""Several users in one archive."""

import shutil

import pytest

from kintail.archive import Archive
from kintail.archive.viewing.viewers import Role
from kintail.model.errors import KintailError
from kintail.model.filter import Filter
from kintail.model.query import Query
from kintail.model.session import Ref
from kintail.model.source import Cursor
from kintail.vendors import PLUGINS
from kintail.views.documents import member_document
from transcripts import BOTH, ClaudeSession, CodexThread, lineage

pytestmark = pytest.mark.both_engines

TASK = "Count the carts that hold a coupon."


def spill(session, text):
    path = session.path.with_suffix("") / "tool-results/big.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    preview = f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\nPreview\n</persisted-output>"
    session.result(session.shell("make"), preview, persistedOutputPath=str(path))
    return path


def busy_history(home):
    """Families, a copy, a reused name, an inferred parent and a spilled result."""
    members = [member for writer in BOTH for member in lineage(writer, home)]
    members[3].fork(marked=False).turn()
    for _ in range(2):
        ClaudeSession(home, ClaudeSession(home).ask(), name="a1b2c3d", sidecar=("toolUseId",)).turn()
    members[0].shell(f"claude -p '{TASK}'")
    spill(ClaudeSession(home).ask(TASK), "haystack")


def seen_by(machine, owner):
    sessions = machine.sessions(owner)
    assert {session["user"] for session in sessions.values()} == {owner or None}
    with Archive(owner) as archive, archive.reading():
        hits = [len(archive.search.find(Query([word]), Filter(), None)) for word in ("tidy", "haystack")]
    return hits, {name: (found | {"user": None}, machine.messages(name, owner)) for name, found in sessions.items()}


def test_owners_with_the_very_same_lines_each_get_what_they_would_alone(machine, home):
    busy_history(home)
    machine.capture()
    alone = seen_by(machine, "")
    assert alone[0][1] == 1
    assert {session["provenance"] for session, _ in alone[1].values()} == {"top_level", "recorded", "inferred"}
    for owner in ("ann", "bob"):
        machine.capture(owner)
    assert [seen_by(machine, owner) for owner in ("", "ann", "bob")] == [alone] * 3
    for table, one, other in (("links", "child", "parent"), ("origins", "session", "origin")):
        pairs = f"{table} t JOIN sessions a ON a.id = t.{one} JOIN sessions b ON b.id = t.{other}"
        assert set(machine.sql(f"SELECT a.owner, b.owner FROM {pairs}")) == {("", ""), ("ann", "ann"), ("bob", "bob")}


def test_nothing_connects_across_owners(machine, home):
    lead = ClaudeSession(home).ask()
    child = ClaudeSession(home, lead, sidecar=("toolUseId",)).turn()
    lead.shell(f"codex exec '{TASK}'")
    worker, output = CodexThread(home).ask(TASK), spill(lead, "confidential")
    hidden = {path: path.rename(home / path.name) for path in (lead.path, output)}
    machine.capture("bob")
    before = seen_by(machine, "bob")
    for path in (child.path, child.path.with_suffix(".meta.json"), worker.path):
        path.unlink()
    for path, copy in hidden.items():
        copy.rename(path)
    assert list(machine.capture("ann")) == [lead.id]
    assert seen_by(machine, "bob") == before
    output.unlink()
    machine.capture("eve")
    assert "confidential" in machine.out("show", f"ann/{lead.id}")
    assert "confidential" not in machine.out("show", f"eve/{lead.id}")
    assert [hit["user"] for hit in machine.json("search", "confidential")] == ["ann"]


def test_folder_names_and_cursors_are_each_owners_own():
    with Archive() as archive:
        for owner in ("ann", "bob"):
            with archive.writing(owner):
                assert (archive.sessions.folder_named("k"), archive.items.cursor(b"/db", "s")) == (None, None)
                archive.sessions.name_folder("k", f"/{owner}")
                archive.items.save_cursor(Cursor(b"/db", "s", owner))
                assert archive.sessions.folder_named("k") == f"/{owner}"


def test_import_rebuilds_every_owners_sources_under_that_owner(machine, home, monkeypatch):
    busy_history(home)
    for owner in ("ann", "bob"):
        machine.capture(owner)
    before = seen_by(machine, "ann")
    for vendor in (".codex", ".claude"):
        shutil.rmtree(home / vendor)
    machine.sql("DELETE FROM responses; UPDATE sessions SET title = 'stale'")
    for plugin in PLUGINS.values():
        monkeypatch.setattr(plugin, "version", plugin.version + 1)
    assert machine.capture() == {}
    assert seen_by(machine, "ann") == seen_by(machine, "bob") == before


def share(owner, vendor, name):
    with Archive() as archive, archive.writing(owner):
        session = archive.sessions.find(vendor, Ref(name))
        archive.sessions.set_visibility(session, "team")
        archive.sessions.set_machine(session, "laptop")


def test_viewer_sees_their_own_and_the_teams_and_only_the_place_of_a_private_parent(machine, home):
    root, child, _ = lineage(CodexThread, home, cwd="/work/app")
    machine.capture("ann")
    share("ann", "codex", child.id)
    with Archive("ann") as anns:
        archive = anns.seen_by("bob")
        private = anns.listing.starting_with(root.id)[0].id
        with archive.writing("bob"):
            archive.sessions.set_visibility(private, "team")
        assert anns.listing.counts() == (3, 2)
        with archive.reading():
            (shared,) = archive.listing.matching(Filter())
            assert (shared.label, archive.listing.counts()) == (child.id, (1, 1))
            assert {hit.session for hit in archive.search.find(Query(["tidy"]), Filter(users=("ann",)), None)} == {
                shared.id
            }
            assert archive.listing.starting_with(root.id) == []
            assert archive.listing.distinct_length(child.id) == 1
            (top,) = archive.listing.families(Filter())
            tree = [member_document(archive, member) for member in archive.listing.members(top)]
        assert [(m["id"], m["parent"], m["title"], m["missing"]) for m in tree] == [
            ("(private)", None, None, True),
            (child.id, "(private)", "Tidy the app.", False),
        ]
        assert root.id not in str(tree)
        assert anns.listing.counts() == (3, 2)


def test_new_lines_leave_visibility_and_machine_as_they_were_set(machine, home):
    thread = CodexThread(home).turn()
    assert machine.capture("ann")[thread.id]["machine"] is None
    share("ann", "codex", thread.id)
    thread.turn()
    assert machine.capture("ann")[thread.id]["machine"] == "laptop"
    assert machine.sql("SELECT visibility FROM sessions") == [("team",)]


def test_command_line_tells_apart_the_same_id_under_two_users(machine, home):
    thread = CodexThread(home).turn()
    machine.capture("ann")
    assert machine.json("show", thread.id)["session"]["user"] == "ann"
    machine.capture()
    assert f"use one of /{thread.id}, ann/{thread.id}" in machine.error("show", thread.id)
    assert machine.json("why", f"/{thread.id}")[0]["user"] is None
    (pasted,) = [word for word in machine.out("list", "--user", "ann").split() if word.startswith("ann/")]
    assert machine.json("tree", pasted)[0]["user"] == "ann"
    assert [hit["user"] for hit in machine.json("search", "tidy", "--user", "ann")] == ["ann"]


def test_user_filter_says_whose_id_is_meant(machine, home):
    root, child, _ = lineage(CodexThread, home)
    machine.capture("ann"), machine.capture("bob")
    assert [session["user"] for session in machine.json("tree", "--user", "bob", root.id)] == ["bob"] * 3
    (listed,) = machine.json("list", "--user", "bob", "--parent", root.id)
    assert (listed["id"], listed["user"]) == (child.id, "bob")
    assert b"no session of eve" in machine.run("tree", "--user", "eve", root.id, status=1).stderr


def test_forget_can_be_run_again_for_one_user_and_never_slips_to_another(machine, home):
    thread = CodexThread(home).turn()
    machine.capture("ann"), machine.capture("bob")
    for erased in ([thread.id], []):
        assert machine.json("forget", "--yes", f"ann/{thread.id}")["sessions"] == erased
    assert b"forgotten or pruned" in machine.run("show", f"ann/{thread.id}", status=1).stderr
    assert "several users" in machine.error("forget", "--yes", thread.id)
    assert machine.json("show", thread.id)["session"]["user"] == "bob"


def test_other_owners_sessions_are_never_uploaded(machine, home, server):
    theirs = CodexThread(home).turn()
    machine.capture("ann")
    theirs.path.unlink()
    ours = CodexThread(home).turn()
    machine.connect(server)
    assert machine.deliver() is None
    assert server.has_all_of(ours)
    assert theirs.id not in str(server.seen)


def test_transaction_writes_for_one_owner_whose_name_has_no_slash():
    with Archive() as archive:
        with pytest.raises(KintailError, match="slash"), archive.writing("a/b"):
            pass
        with archive.writing("ann"), pytest.raises(RuntimeError), archive.acting_for("bob"):
            pass
        assert archive.owner == ""


@pytest.mark.parametrize("viewer", [(), (Role.NOBODY,)], ids=["none given", "a server's connection"])
def test_query_with_no_viewer_sees_no_users_private_session(machine, home, viewer):
    thread = CodexThread(home).turn()
    machine.capture("ann")
    with Archive(*viewer) as archive, archive.acting_for("ann"):
        assert archive.seen_by("ann").listing.counts() == (1, 0)
        assert archive.listing.matching(Filter()) == archive.listing.starting_with(thread.id) == []
        assert archive.search.find(Query(["tidy"]), Filter(), None) == []
        assert not archive.spending.terms(Filter(), None)
