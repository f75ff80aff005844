import pytest

from transcripts import BOTH, CodexThread, lineage

pytestmark = pytest.mark.both_engines


def spawned_by(parent):
    return {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}


@pytest.mark.parametrize("writer", BOTH)
def test_orphan_keeps_its_parents_id_and_finds_its_depth_later(machine, home, writer):
    root, child, grandchild = lineage(writer, home)
    hidden = {member.path: member.path.rename(home / member.id) for member in (root, child)}
    (orphan,) = machine.capture().values()
    assert (orphan["verdict"], orphan["parent"]) == ("subagent", child.id)
    assert [member["id"] for member in machine.json("tree") if member["missing"]][-1] == child.id
    for path, copy in hidden.items():
        copy.rename(path)
    found = machine.capture()[grandchild.id]
    assert (found["root"], found["depth"]) == (root.id, 2)


def test_loop_is_cut_and_reported(machine, home):
    for name, parent in (("b", "c"), ("c", "a"), ("a", "b"), ("d", "c"), ("e", "e")):
        CodexThread(home, id=name, source=spawned_by(parent)).turn()
    places = {name: (found["parent"], found["depth"]) for name, found in machine.capture().items()}
    assert places == {"a": (None, 0), "c": ("a", 1), "b": ("c", 2), "d": ("c", 2), "e": (None, 0)}
    assert machine.json("status")["loops"] == ["a", "e"]
    assert "loop cut" in machine.out("tree")
    assert [hop["id"] for hop in machine.json("why", "b")] == ["b", "c", "a"]


def test_chain_deeper_than_the_recursion_limit_keeps_its_depth(machine, home):
    for number in range(1, 1101):
        CodexThread(home, id=f"t{number}", source=spawned_by(f"t{number - 1}"))
    assert machine.capture()["t1100"]["depth"] == 1100
    assert "(1100) t1100" in machine.out("tree")


def test_whoever_made_the_call_wins_and_why_shows_the_dissent(machine, home):
    maker, named = CodexThread(home).ask(), CodexThread(home).ask()
    child = CodexThread(home, maker, source=spawned_by(named.id)).turn()
    assert machine.capture()[child.id]["parent"] == maker.id
    evidence = machine.json("why", child.id)[0]["evidence"]
    assert [(link["parent"], link["standing"], link["file"], link["line"]) for link in evidence] == [
        (maker.id, "agrees", str(maker.path), len(maker.lines())),
        (named.id, "overruled", str(child.path), 1),
    ]
