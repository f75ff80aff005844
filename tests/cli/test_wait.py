import json

from harness import eventually
from transcripts import ClaudeSession, CodexThread


def test_wait_outlasts_a_child_that_is_not_yet_on_disk_and_prints_its_answer(machine, home):
    other, name = CodexThread(home).turn(), "0b0e3f52-7c1d-4a5e-9f00-1d2c3b4a5e6f"
    with machine.running("wait", name, "--timeout", "100") as waiting:
        eventually(lambda: other.id in machine.sessions())
        child = ClaudeSession(home, name=name, age=0).ask()
        eventually(lambda: name in machine.sessions())
        assert waiting.poll() is None
        child.answer("Two carts.\nOne is \x1b[31mempty.")
        assert waiting.wait(100) == 0
    first, second = machine.log.read_text().splitlines()
    assert (first, "\x1b" in second) == ("Two carts.", False)


def test_tree_waits_for_a_grandchild_under_a_daemon(machine, home):
    root = CodexThread(home, age=0).ask()
    child = CodexThread(home, root).ask()
    grandchild = CodexThread(home, child).ask()
    child.answer()
    root.answer("All started.")
    with machine.daemon():
        assert machine.out("wait", root.id) == "All started.\n"
        late = json.loads(machine.run("wait", root.id, "--tree", "--timeout", "0", "--json", status=1).stdout)
        assert (late["timed_out"], late["pending"]) == (True, [grandchild.id])
        grandchild.event("turn_aborted")
        done = machine.run("wait", root.id, "--tree")
    assert (done.stdout, f"{grandchild.id} (interrupted)" in done.stderr.decode()) == (b"All started.\n", True)


def test_only_a_completed_agent_is_a_success_and_an_earlier_answer_is_not_passed_off(machine, home):
    stopped = CodexThread(home).turn("First answer.").ask().event("turn_aborted")
    done = machine.run("wait", stopped.id, status=1)
    assert (done.stdout, b"(interrupted)" in done.stderr) == (b"", True)
    assert "no session has the id" in machine.error("wait", "nobody", "--timeout", "0")
    assert "timed out" in machine.error("wait", CodexThread(home, age=0).id, "--timeout", "0")
