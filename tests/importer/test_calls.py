import pytest

from kintail.archive import Archive
from kintail.model.message import Edit
from kintail.vendors.patches import edits_in_diff, edits_in_patch
from kintail.vendors.tools import Tools
from transcripts import ClaudeSession, line_of

TOOLS = Tools(read=["view"], edit=["edit", "write", "patch"], run=["sh"], spawn=["task"])


def call(session, name, tool, **arguments):
    block = {"type": "tool_use", "id": name, "name": tool, "input": arguments}
    session.append(line_of(session.response(block, "tool_use")))


def result(session, name, output, failed=False):
    session.ask([{"type": "tool_result", "tool_use_id": name, "content": output, "is_error": failed}])


def results(machine, session):
    return [(m["text"], m["tool"], m["failed"]) for m in machine.messages(session.id) if m["kind"] == "tool_result"]


def open_calls(session):
    with Archive() as archive:
        return [
            call.command or call.paths for call in archive.calls.open(archive.listing.starting_with(session.id)[0].id)
        ]


@pytest.mark.both_engines
@pytest.mark.parametrize("live", [False, True])
def test_results_in_another_order_name_their_own_tools(machine, home, live):
    session, look = ClaudeSession(home, cwd="/work/shop").ask(), machine.capture if live else dict
    call(session, "a", "Bash", command="make test")
    call(session, "b", "Read", file_path="src/../cart.py")
    call(session, "c", "Read", file_path="/etc/hosts")
    look()
    result(session, "c", "localhost")
    look()
    result(session, "a", "Exit code 2", failed=True)
    assert machine.capture()[session.id]["failed_calls"] == 1
    assert results(machine, session) == [("localhost", "Read", False), ("Exit code 2", "Bash", True)]
    assert open_calls(session) == [["/work/shop/cart.py"]]


@pytest.mark.both_engines
@pytest.mark.parametrize("live", [False, True])
def test_repeated_call_id_pairs_each_result_with_the_call_before_it(machine, home, live):
    session, look = ClaudeSession(home).ask(), machine.capture if live else dict
    for tool, failed in (("Bash", True), ("Grep", False)):
        call(session, "call_0", tool, command="ls")
        look()
        result(session, "call_0", tool.lower(), failed)
    assert machine.capture()[session.id]["failed_calls"] == 1
    assert results(machine, session) == [("bash", "Bash", True), ("grep", "Grep", False)]
    assert open_calls(session) == []


def test_arguments_give_the_same_action_as_an_object_or_as_text():
    given = TOOLS.call("k", "sh", "c", {"cmd": ["bash", "-lc", "ls a b"], "workdir": "src", "background": True})
    assert given.action[:5] == ("run", (), "bash -lc 'ls a b'", "src", True)
    assert TOOLS.call("k", "sh", "c", given.text) == given
    assert TOOLS.action("mcp__box__run_command", {"command": "ls"}).command == "ls"
    assert TOOLS.action("mcp__notes__save", {"command": "ls", "path": "a"})[:3] == ("other", (), None)


def test_edits_are_read_from_replacements_writes_patches_and_diffs():
    assert TOOLS.action("write", {"path": "a", "content": ""}).edits == (Edit("a", None, ""),)
    several = {"path": "a", "edits": [{"oldText": "x", "newText": ""}, {"oldText": "y", "newText": "z"}]}
    assert TOOLS.action("edit", several).edits == (Edit("a", "x", ""), Edit("a", "y", "z"))
    patch = (
        "*** Begin Patch\n*** Add File: new.py\n+one\n*** Delete File: gone.py\n*** Update File: a.py\n"
        "*** Move to: b.py\n@@ def f():\n same\n\n-old\n+new\n@@\n+more\n*** End Patch\n"
    )
    assert edits_in_patch(patch) == [
        Edit("new.py", None, "one\n"),
        Edit("gone.py", None, None),
        Edit("b.py", "same\n\nold\n", "same\n\nnew\n", "a.py"),
        Edit("b.py", "", "more\n", "a.py"),
    ]
    assert TOOLS.action("patch", patch).paths == ("new.py", "gone.py", "a.py", "b.py")
    assert edits_in_diff("a", "--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n\\ No newline at end of file\n") == [
        Edit("a", "x\n", "y\n")
    ]
