"""A session stays home if anything that may have started it does."""

from contextlib import closing

import pytest

from cmuxlayer_store import Registry
from gemini_store import GeminiChat
from harness import eventually
from kintail.archive import Archive
from kintail.discovery import roots
from kintail.importer.derive.apply import apply
from kintail.importer.derive.batch import Batch
from kintail.importer.importer import Importer
from kintail.model import clock, settings
from kintail.model.session import NO_SOURCE, Link, Ref
from kintail.model.system import locks
from kintail.vendors import PLUGINS
from transcripts import BOTH, ClaudeSession, CodexThread

TASK = "summarise the salary review for the board"
HR = "/work/hr"
NEVER_CAPTURE = f'[capture]\nexclude_folders = ["{HR}"]\n'


def command(writer, task=TASK):
    return f"claude -p '{task}'" if writer is ClaudeSession else f"codex exec '{task}'"


def launch(parent, writer=ClaudeSession, task=TASK):
    """An agent that the parent runs in the shop from its shell."""
    call = parent.shell(command(writer, task))
    child = writer(parent.home, cwd="/work/shop", age=parent.age).ask(task)
    parent.result(call, "ok")
    return child


def left(server, *writers):
    return [writer for writer in writers if server.ever_saw(writer.id.replace("-", ""))]


@pytest.mark.parametrize("outer", BOTH)
@pytest.mark.parametrize("inner", BOTH)
@pytest.mark.parametrize("scope", [{"exclude": [HR]}, {"include": ["/work/shop"]}])
def test_all_that_descends_from_a_shell_launch_stays_with_the_parent(machine, home, server, outer, inner, scope):
    child = launch(outer(home, cwd=HR).ask(), inner)
    helper = inner(home, child).ask()
    last = launch(helper, outer, "check the figures in that summary")
    unrelated = inner(home, cwd="/work/shop").turn()
    machine.connect(server, **scope)
    assert machine.deliver(close=True) is None
    assert left(server, child, helper, last, unrelated) == [unrelated]


def test_child_leaves_with_a_parent_that_leaves(machine, home, server):
    child = launch(CodexThread(home).ask()).answer()
    machine.connect(server, exclude=[HR])
    assert machine.deliver() is None
    assert server.has_all_of(child)


def test_child_stays_if_only_one_of_two_possible_parents_does(machine, home, server):
    ClaudeSession(home, cwd=HR).ask().shell(command(ClaudeSession))
    child = launch(CodexThread(home).ask())
    machine.connect(server, exclude=[HR])
    machine.deliver()
    assert (machine.sessions()[child.id]["parent"], left(server, child)) == (None, [])


def test_child_and_the_title_it_was_given_stay_once_the_parent_has_worked_in_an_excluded_folder(machine, home, server):
    parent = ClaudeSession(home).ask()
    parent.cwd = HR
    parent.work()
    ClaudeSession(home, parent, cwd="/work/app").turn()
    launch(parent)
    machine.connect(server, exclude=[HR])
    assert (machine.deliver(), server.seen) == (None, [])


@pytest.mark.parametrize("folder", [HR, "/work/app"])
def test_record_that_stays_home_lends_its_session_no_title(machine, home, server, folder):
    thread = Registry(home).worker(launch_cwd=folder, task_summary="salary review").start().answer()
    machine.connect(server, exclude=[HR])
    assert machine.deliver() is None
    assert server.has_all_of(thread)
    assert server.ever_saw("salary review") == (folder != HR)


def test_child_of_a_session_from_before_since_stays(machine, home, server):
    parent = CodexThread(home, age=9 * 86_400).ask()
    parent.age = 86_400
    child = launch(parent)
    machine.connect(server, since=clock.now() - 48 * clock.HOUR)
    machine.deliver()
    assert left(server, child) == []


def test_forgetting_the_parent_does_not_free_its_child(machine, home, server):
    parent = CodexThread(home, cwd=HR).ask()
    child = launch(parent)
    machine.capture()
    machine.run("forget", parent.id, "--yes")
    later = launch(parent, task="draft the letters for those who get no raise")
    machine.connect(server, exclude=[HR])
    machine.deliver()
    assert (machine.sessions().keys(), server.seen) == ({child.id, later.id}, [])
    assert machine.sql("SELECT count(DISTINCT at) FROM left_out_launches") == [(1,)]


def test_nothing_begins_while_an_import_may_still_bring_a_parent(machine, home, server):
    CodexThread(home).turn()
    machine.connect(server, exclude=[HR])
    with locks.catching_up():
        assert machine.deliver(timeout=0.3)
    assert server.seen == []


def test_push_refuses_after_an_import_that_was_cut_short(machine, home, server):
    thread = CodexThread(home).turn()
    machine.capture()
    machine.connect(server, exclude=[HR])
    locks.set_behind(True)
    assert "kintail import" in machine.error("push")
    assert server.seen == []
    machine.run("import")
    assert server.has_all_of(thread)


@pytest.mark.parametrize("settled_by", ["the result", "the end of the turn", "an hour"])
@pytest.mark.parametrize("captured", [True, False])
def test_new_session_waits_while_one_that_stays_home_has_a_shell_call_open(
    machine, home, server, monkeypatch, settled_by, captured
):
    machine.configure("" if captured else NEVER_CAPTURE)
    earlier = CodexThread(home, age=60).ask()
    private = CodexThread(home, cwd=HR, age=30).ask()
    call = private.shell("./review.sh")
    new = CodexThread(home, age=20).ask()
    helper = CodexThread(home, new).turn()
    machine.connect(server, exclude=[HR])
    assert machine.deliver(close=True) is None
    assert left(server, earlier, new, helper) == [earlier]
    assert machine.json("status")["upload"]["awaiting_root"] == 2
    if settled_by == "the result":
        private.result(call, "ok")
    elif settled_by == "the end of the turn":
        private.event("turn_aborted", reason="interrupted")
    else:
        monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + clock.HOUR)
    assert machine.deliver(close=True) is None
    assert server.has_all_of(new, helper)


def test_open_call_holds_back_neither_a_known_child_of_another_nor_anyone_if_its_maker_leaves(machine, home, server):
    lead = CodexThread(home, age=60).ask()
    lead.shell("sleep 100")
    bystander = ClaudeSession(home, age=50).ask()
    CodexThread(home, cwd=HR, age=40).ask().shell("./review.sh")
    lead.age = 30
    child = launch(lead)
    machine.connect(server, exclude=[HR])
    machine.deliver()
    assert left(server, bystander, child) == [bystander, child]


@pytest.mark.parametrize("captured", [True, False])
@pytest.mark.parametrize("task", [TASK, "tidy up the shop's front page"])
def test_session_waits_for_its_prompt_after_a_launch_in_the_background(machine, home, server, captured, task):
    machine.configure("" if captured else NEVER_CAPTURE)
    parent = ClaudeSession(home, cwd=HR, age=30).ask()
    parent.result(parent.shell(f"{command(CodexThread)} &"), "").answer()
    child = CodexThread(home, age=20).message("developer", "Be brief.")
    machine.connect(server, exclude=[HR])
    machine.deliver()
    assert child.id in machine.sessions()
    assert server.seen == []
    child.ask(task)
    machine.deliver()
    assert left(server, child) == ([] if task == TASK else [child])


@pytest.mark.both_engines
@pytest.mark.parametrize("writer", BOTH)
def test_child_of_a_session_that_is_never_captured_stays(machine, home, server, writer):
    machine.configure(NEVER_CAPTURE)
    parent = writer(home, cwd=HR).ask()
    child, grandchild = launch(parent), launch(writer(home, parent).ask(), task="list who is paid the most")
    unrelated = ClaudeSession(home).ask(TASK)
    machine.connect(server)
    assert machine.deliver() is None
    assert machine.sessions().keys() == {child.id, grandchild.id, unrelated.id}
    assert left(server, child, grandchild, unrelated) == [unrelated]
    machine.configure("")
    assert machine.deliver() is None
    assert left(server, child, grandchild) == [child, grandchild]


@pytest.mark.parametrize("captured", [True, False])
def test_daemon_sends_no_child_of_a_live_launch_and_lets_the_others_go(machine, home, server, captured):
    machine.configure("" if captured else NEVER_CAPTURE)
    machine.connect(server, exclude=[HR])
    parent = ClaudeSession(home, cwd=HR, age=0).ask()
    with machine.daemon():
        call = parent.shell(command(CodexThread))
        child, other = CodexThread(home, age=0).message("developer", "Be brief."), CodexThread(home, age=0).ask()
        eventually(lambda: {child.id, other.id} <= machine.sessions().keys())
        child.ask(TASK).answer()
        parent.result(call, "ok")
        other.answer()
        eventually(lambda: server.lines(other) == other.lines())
    assert left(server, child) == []


def test_new_session_waits_while_a_cell_of_code_runs_a_command(machine, home, server):
    code = 'await tools.exec_command({cmd: "./review.sh"})'
    private = CodexThread(home, cwd=HR, age=30).ask().item("custom_tool_call", name="exec", call_id="c", input=code)
    new = ClaudeSession(home, age=20).ask()
    machine.connect(server, exclude=[HR])
    machine.deliver()
    assert left(server, new) == []
    private.item("custom_tool_call_output", call_id="c", output="ok")
    machine.deliver()
    assert left(server, new) == [new]


@pytest.mark.parametrize("excluding", [NEVER_CAPTURE, '[capture]\nexclude_vendors = ["claude"]\n'])
@pytest.mark.parametrize("is_certain", [True, False])
def test_child_stays_if_the_process_table_shows_a_parent_that_is_never_captured(
    machine, home, server, excluding, is_certain
):
    machine.configure(excluding)
    parent = ClaudeSession(home, cwd=HR).ask()
    parent.result(parent.shell("./review.sh"), "ok").answer()
    child, unrelated = CodexThread(home).turn(), CodexThread(home).turn()
    machine.capture()
    with Archive() as archive, archive.writing():
        ids = [
            archive.sessions.find_or_create(*name) for name in (("codex", Ref(child.id)), ("claude", Ref(parent.id)))
        ]
        batch = Batch(archive)
        batch.links.append(Link(*ids, "process", NO_SOURCE, 0, None, None, clock.now(), not is_certain, "seen"))
        apply(archive, batch)
    machine.connect(server)
    assert machine.deliver(close=True) is None
    assert left(server, child, unrelated) == [unrelated]


@pytest.fixture
def importer():
    with Archive(durable=False) as archive, closing(Importer(archive)) as running:
        yield running


def steps_of_a_sweep(importer):
    importer.sweep(roots.configured(settings.load(PLUGINS.names)))
    while importer.busy:
        yield importer.work(1 << 18)


def test_large_transcript_that_is_never_captured_is_read_in_steps_and_once(machine, home, importer):
    machine.configure(NEVER_CAPTURE)
    parent = ClaudeSession(home, cwd=HR, age=60).ask()
    for _ in range(200):
        parent.work("word " * 5000)
    with Archive() as archive:
        holding = [archive.left_out_launches.with_open_call(clock.now()) for _ in steps_of_a_sweep(importer)]
    assert holding.count(["excluded"]) >= 3
    assert holding[-1] == []
    parent.work()
    assert len(list(steps_of_a_sweep(importer))) <= 2


def test_launch_counts_though_its_line_was_first_seen_half_written(machine, home, server, importer):
    machine.configure(NEVER_CAPTURE)
    parent = CodexThread(home, cwd=HR).ask()
    parent.shell(command(ClaudeSession))
    whole = parent.path.read_bytes()
    parent.path.write_bytes(whole[:-20])
    list(steps_of_a_sweep(importer))
    parent.append(whole[-20:])
    child = ClaudeSession(home, age=parent.age).ask(TASK)
    list(steps_of_a_sweep(importer))
    machine.connect(server)
    assert machine.deliver() is None
    assert left(server, child) == []


def run_script(parent, script="./review.sh"):
    """A session that begins and ends during the parent's call, with nothing else to tie them together."""
    call = parent.shell(script)
    child = CodexThread(parent.home, cwd="/work/shop", age=parent.age).ask(TASK).answer()
    parent.result(call, "ok").answer()
    return child


@pytest.mark.both_engines
@pytest.mark.parametrize("parent_is", ["captured", "never captured", "forgotten"])
def test_session_that_lies_within_a_script_that_nobody_saw_stays(machine, home, server, parent_is):
    machine.configure(NEVER_CAPTURE if parent_is == "never captured" else "")
    parent = ClaudeSession(home, cwd=HR).ask()
    call = parent.shell("./review.sh")
    outlasting = CodexThread(home).ask()
    parent.result(call, "ok")
    outlasting.answer()
    children = [run_script(parent, script) for script in ("./review.sh > out", 'codex exec "$(./task.py)"')]
    bystanders = [run_script(parent, script) for script in ("sleep 100", 'claude -p "$TASK"')]
    if parent_is == "forgotten":
        machine.capture()
        machine.run("forget", parent.id, "--yes")
    machine.connect(server, exclude=[HR])
    assert machine.deliver(close=True) is None
    assert left(server, *children, outlasting, *bystanders) == [outlasting, *bystanders]


def test_session_within_a_script_leaves_if_the_caller_does_or_the_user_says_that_it_has_no_parent(
    machine, home, server
):
    free, held = (run_script(ClaudeSession(home, cwd=folder).ask()) for folder in ("/work/app", HR))
    machine.connect(server, exclude=[HR])
    machine.deliver()
    assert left(server, free, held) == [free]
    assert machine.json("link", held.id, "--none", "--yes")["now_uploaded"] == [held.id]
    machine.deliver()
    assert server.has_all_of(held)


@pytest.mark.parametrize("captured", [True, False])
@pytest.mark.parametrize("ending", ["&", ""])
def test_session_waits_while_later_output_of_a_script_may_name_it(machine, home, server, monkeypatch, captured, ending):
    machine.configure("" if captured else NEVER_CAPTURE)
    parent = ClaudeSession(home, cwd=HR, age=30).ask()
    parent.result(parent.shell(f"./review.sh > run.log {ending}", run_in_background=not ending), "").answer()
    child, other = CodexThread(home, age=20).ask(TASK), CodexThread(home, age=20).turn()
    machine.connect(server, exclude=[HR])
    machine.deliver(close=True)
    assert server.seen == []
    parent.result(parent.shell("cat run.log"), f"session id: {child.id}")
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + clock.HOUR)
    machine.deliver()
    assert left(server, child, other) == [other]


@pytest.mark.parametrize("captured", [True, False])
@pytest.mark.parametrize("said", ["", "I will ask Claude."])
def test_child_waits_for_a_parent_that_writes_its_call_only_once_that_has_returned(
    machine, home, server, said, captured
):
    machine.configure("" if captured else NEVER_CAPTURE)
    parent = GeminiChat(home, cwd=HR, age=30, whole=True).ask().say(said)
    call = parent.use("run_shell_command", command=command(ClaudeSession))
    child, other = ClaudeSession(home, age=20).ask(TASK), ClaudeSession(home, age=20).ask()
    machine.connect(server, exclude=[HR])
    machine.deliver()
    assert left(server, child, other) == []
    parent.age = 10
    parent.result(call, "ok")
    machine.deliver()
    assert left(server, child, other) == [other]
