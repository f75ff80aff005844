"""Parents from the process table, with real processes that stand in for the agents."""

import time

import psutil
import pytest

from gemini_store import GeminiChat
from kintail.discovery.lineage import seen_launches
from kintail.model import places
from kintail.model.wire import Name, StatedLink
from kintail.vendors import PLUGINS
from serving import Served
from stand_ins import look
from transcripts import ClaudeSession, CodexThread

WRITERS = {"claude": ClaudeSession, "codex": CodexThread}


def begin(process, home, program, **options):
    session = WRITERS[program](home, age=0, **options)
    process.hold(session)
    return session.ask()


def launched(agents, home, launcher, caller, program="codex", *arguments, cwd=None, **variables):
    """The caller runs a script that starts the program. Returns the call, the process and its session."""
    call = caller.shell("./audit.sh")
    process = launcher.launch(agents.new(program, *arguments), **variables)
    return call, process, begin(process, home, program, cwd=cwd)


def origin(machine, writer):
    session = look(machine)[writer.id]
    return session["parent"], session["spawn_call"]


@pytest.fixture
def lead(agents, home):
    process = agents.start("claude")
    return process, begin(process, home, "claude")


@pytest.mark.both_engines
def test_link_is_explained_survives_a_rebuild_and_goes_with_forget(machine, home, agents, lead, monkeypatch):
    secret = "hunter" + "2" * 20
    call, process, child = launched(agents, home, *lead, API_KEY=secret)
    assert origin(machine, child) == (lead[1].id, call)
    process.kill()
    with monkeypatch.context() as newer:
        for name in WRITERS:
            newer.setattr(PLUGINS[name], "version", PLUGINS[name].version + 1)
        assert machine.capture()[child.id]["provenance"] == "recorded"
    machine.sql("UPDATE plugins SET version = version - 1 WHERE vendor IN ('claude', 'codex')")
    assert "its launch was seen in the process table" in machine.out("why", child.id)
    assert not [path for path in places.archive_file().parent.glob("*.*") if secret.encode() in path.read_bytes()]
    machine.run("forget", lead[1].id, "--yes")
    assert machine.sql("SELECT child FROM links UNION SELECT session FROM observations") == []
    assert machine.sessions() == {}


def test_nearest_agent_of_a_chain_is_the_parent_whatever_variables_have_piled_up(machine, home, agents, lead):
    _, process, middle = launched(agents, home, *lead, CLAUDE_CODE_SESSION_ID=lead[1].id)
    call, _, last = launched(agents, home, process, middle, "claude", CODEX_THREAD_ID=middle.id)
    assert origin(machine, last) == (middle.id, call)


def test_process_whose_environment_is_closed_is_linked_by_its_ancestors(machine, home, agents, lead, monkeypatch):
    def refuse(process):
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setattr(psutil.Process, "environ", refuse)
    call, _, child = launched(agents, home, *lead)
    assert origin(machine, child) == (lead[1].id, call)


def test_exact_variable_names_the_subagent(machine, home, agents):
    process = agents.start("codex")
    root = begin(process, home, "codex")
    worker = CodexThread(home, root).ask()
    process.hold(worker)
    root.shell("./audit.sh")
    call, _, child = launched(agents, home, process, worker, "claude", CODEX_THREAD_ID=worker.id)
    assert origin(machine, child) == (worker.id, call)


def test_shell_that_quotes_a_call_tells_subagents_of_one_process_apart(machine, home, agents, lead):
    process, root = lead
    workers, launches = [ClaudeSession(home, root).ask() for _ in range(2)], [agents.new("codex") for _ in range(2)]
    calls = [worker.shell(launch.command) for worker, launch in zip(workers, launches, strict=True)]
    children = [begin(process.launch(launch, CLAUDE_CODE_SESSION_ID=root.id), home, "codex") for launch in launches]
    assert [origin(machine, child) for child in children] == [(w.id, c) for w, c in zip(workers, calls, strict=True)]


def test_subagents_that_cannot_be_told_apart_give_no_parent_but_keep_the_child_home(
    machine, home, agents, lead, server
):
    process, root = lead
    left, right = (ClaudeSession(home, root).ask() for _ in range(2))
    left.shell("./audit.sh")
    _, _, child = launched(agents, home, process, right, cwd="/work/open")
    assert origin(machine, child) == (None, None)
    assert [link["standing"] for link in machine.json("why", child.id)[0]["evidence"]] == ["withdrawn"] * 2
    machine.connect(server, include=["/work/open"])
    machine.deliver(close=True)
    assert machine.sql("SELECT session FROM deliveries") == []


def test_child_still_stays_home_once_those_that_may_have_launched_it_are_forgotten(machine, home, agents, lead, server):
    process, root = lead
    left, right = (ClaudeSession(home, root).ask() for _ in range(2))
    left.shell("./audit.sh")
    _, _, child = launched(agents, home, process, right, cwd="/work/open")
    look(machine)
    machine.run("forget", root.id, "--yes")
    machine.connect(server, include=["/work/open"])
    machine.deliver(close=True)
    assert (list(machine.sessions()), server.lines(child)) == ([child.id], [])


def test_link_is_back_with_a_pruned_family(machine, home, agents, lead):
    call, process, child = launched(agents, home, *lead)
    look(machine)
    process.kill()
    child.answer()
    lead[1].result(call, "ok").answer()
    machine.capture()
    machine.run("prune", "--older-than", "now", "--yes")
    assert machine.sessions() == {}
    lead[1].turn()
    assert machine.capture()[child.id]["parent"] == lead[1].id


def test_child_of_an_agent_that_stays_home_stays_too(machine, home, agents, lead, server):
    call, _, child = launched(agents, home, *lead, cwd="/work/open")
    look(machine)
    lead[1].result(call, "ok").answer()
    own = CodexThread(home, cwd="/work/open").turn()
    machine.connect(server, include=["/work/open"])
    machine.deliver(close=True)
    assert machine.sql("SELECT name FROM deliveries JOIN sessions ON id = session") == [(own.id,)] != [(child.id,)]


def test_child_stays_home_while_its_parent_is_not_yet_certain(machine, home, agents, lead, server, monkeypatch):
    monkeypatch.setattr(seen_launches, "_CAPTURE_LAG", 10**9)
    call, _, child = launched(agents, home, *lead, cwd="/work/open")
    lead[1].result(call, "Started.").answer()
    assert origin(machine, child) == (None, None)
    machine.connect(server, include=["/work/open"])
    machine.deliver(close=True)
    assert machine.sql("SELECT session FROM deliveries") == []
    monkeypatch.setattr(seen_launches, "_CAPTURE_LAG", 0)
    assert origin(machine, child) == (lead[1].id, call)


def test_persons_program_that_is_open_in_the_folder_leaves_a_new_session_unplaced(machine, home, agents, lead):
    process, root = lead
    agents.start("gemini", cwd=home)
    root.shell("./audit.sh")
    process.launch(gemini := agents.new("gemini"), f"cd {home}; {gemini.command}")
    assert origin(machine, GeminiChat(home, cwd=str(home), age=0).ask()) == (None, None)


def test_call_that_ended_just_before_is_not_taken_for_one_that_is_not_yet_written(machine, home, agents, lead):
    process, root = lead
    root.work()
    child = begin(process.launch(agents.new("codex")), home, "codex")
    assert origin(machine, child) == (root.id, None)


def test_agent_that_is_found_by_its_folder_gets_its_parent(machine, home, agents, lead):
    process, root = lead
    call, gemini = root.shell("./audit.sh"), agents.new("gemini")
    process.launch(gemini, f"cd {home}; {gemini.command}")
    assert origin(machine, GeminiChat(home, cwd=str(home), age=0).ask()) == (root.id, call)


def test_detached_agent_is_linked_by_its_variable_to_the_call_that_left_it_behind(machine, home, agents, lead):
    process, root = lead
    root.work()
    call, codex = root.shell("./start-audit.sh"), agents.new("codex")
    process.run(f"{codex.command} &", CLAUDE_CODE_SESSION_ID=root.id)
    child = begin(codex.started(), home, "codex")
    root.result(call, "started")
    assert origin(machine, child) == (root.id, call)


@pytest.mark.parametrize(("other", "is_clear"), [("git status", True), ("./start-audit.sh", False)])
def test_detached_agent_gets_the_call_that_names_it_unless_another_may_have_started_it(
    machine, home, agents, lead, other, is_clear
):
    process, root = lead
    root.work()
    commands = other, "nohup codex exec - < task.md &", "ls"
    calls, codex = [root.shell(command) for command in commands], agents.new("codex")
    process.run(f"{codex.command} &", CLAUDE_CODE_SESSION_ID=root.id)
    child = begin(codex.started(), home, "codex")
    for call in calls:
        root.result(call, "")
    assert origin(machine, child) == (root.id, calls[1] if is_clear else None)


@pytest.mark.parametrize("inherits", [False, True])
def test_persons_own_agent_during_a_long_call_has_no_parent(machine, home, agents, lead, inherits):
    lead[1].shell("make all 2>&1 && make test")
    variables = {"CLAUDE_CODE_SESSION_ID": lead[1].id} if inherits else {}
    assert origin(machine, begin(agents.start("codex", **variables), home, "codex")) == (None, None)


def test_what_a_person_starts_in_an_agents_old_tmux_has_no_parent(machine, home, agents, lead, monkeypatch):
    monkeypatch.setattr(seen_launches, "SLACK", 100)
    process, root = lead
    call = root.shell("tmux new-session -d")
    tmux = process.launch(agents.new("tmux"), CLAUDE_CODE_SESSION_ID=root.id)
    root.result(call, "").shell("sleep 100 & wait")
    time.sleep(0.2)
    assert origin(machine, begin(tmux.launch(agents.new("codex")), home, "codex")) == (None, None)


def test_session_that_an_agent_only_resumes_has_no_parent(machine, home, agents, lead):
    process, root = lead
    old = CodexThread(home, age=0).turn()
    root.shell("./audit.sh")
    process.launch(agents.new("codex")).hold(old)
    assert origin(machine, old.ask("More.")) == (None, None)


def test_session_in_a_service_that_an_agent_started_has_no_parent(machine, home, agents, lead):
    _, _, session = launched(agents, home, *lead, "codex", "app-server")
    assert origin(machine, session) == (None, None)


def test_kintail_server_gets_the_link_under_a_kind_that_older_ones_accept(machine, home, agents, lead, tmp_path):
    call, _, child = launched(agents, home, *lead)
    look(machine)
    with Served(tmp_path) as served:
        served.connect()
        assert machine.deliver() is None
        with served.inside():
            hop = machine.json("why", child.id)[0]
    assert (hop["parent"], hop["spawn_call"], hop["evidence"][0]["kind"]) == (lead[1].id, call, "process")
    assert StatedLink.of(Name("claude", "a"), "process", None, None).kind == "call"


@pytest.mark.parametrize("program", WRITERS)
@pytest.mark.parametrize("excluded", ["folder", "vendor"])
def test_child_of_a_script_stays_home_though_its_parent_is_never_captured(
    machine, home, agents, server, program, excluded
):
    setting = 'exclude_folders = ["/work/hr"]' if excluded == "folder" else f'exclude_vendors = ["{program}"]'
    machine.configure(f"[capture]\n{setting}\n")
    process = agents.start(program)
    parent = begin(process, home, program, cwd="/work/hr")
    other = next(name for name in WRITERS if name != program)
    call, _, child = launched(agents, home, process, parent, other, **{PLUGINS[program].session_variable: parent.id})
    assert look(machine).keys() == {child.id}
    parent.result(call, "ok").answer()
    machine.connect(server)
    assert machine.deliver() is None
    assert server.seen == []
