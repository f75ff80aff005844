"""Dead, alive and waiting, with real processes that stand in for the agents."""

import fcntl
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

from copilot_store import CopilotAgent
from gemini_store import GeminiChat
from harness import eventually
from kintail.archive import Archive
from kintail.discovery import roots
from kintail.discovery.processes.table import Process
from kintail.importer.observe.watcher import ProcessWatcher
from kintail.model import settings
from kintail.vendors import PLUGINS
from pi_store import PiSession
from serving import Served
from stand_ins import look, see_everything
from transcripts import ClaudeSession, CodexThread

WITH_SIGNS = [("claude", ClaudeSession), ("codex", CodexThread), ("copilot", CopilotAgent)]
HOURS = 3 * 3600


def at_work(agents, home, program, writer, **fields):
    process, session = agents.start(program), writer(home, age=0)
    sign = process.hold(session, **fields)
    return process, session.ask(), sign


def states(machine, *writers):
    sessions = look(machine)
    return [sessions[writer.id]["state"] for writer in writers]


@pytest.mark.both_engines
@pytest.mark.parametrize("seen_alive", [True, False])
@pytest.mark.parametrize(("program", "writer"), WITH_SIGNS)
def test_killed_agent_is_unfinished_and_its_quiet_twin_is_not(machine, home, agents, program, writer, seen_alive):
    (process, killed, _), (_, quiet, _) = (at_work(agents, home, program, writer) for _ in range(2))
    if seen_alive:
        assert states(machine, killed, quiet) == ["running", "running"]
    process.kill()
    assert states(machine, killed, quiet) == ["unfinished", "running"]


def test_subagents_die_with_the_process_and_one_that_had_ended_stays_so(machine, home, agents):
    process, root, _ = at_work(agents, home, "claude", ClaudeSession)
    done, child = ClaudeSession(home, root).turn().report(), ClaudeSession(home, root).ask()
    grandchild = ClaudeSession(home, child).ask()
    process.kill()
    assert states(machine, root, done, child, grandchild) == ["unfinished", "completed", "unfinished", "unfinished"]


def test_exit_in_mid_turn_that_removes_the_sign_is_seen(machine, home, agents):
    process, session, sign = at_work(agents, home, "codex", CodexThread)
    look(machine)
    process.kill()
    sign.unlink()
    assert states(machine, session) == ["unfinished"]


def test_answer_written_just_before_the_exit_is_never_shown_as_unfinished(machine, home, agents):
    process, session, _ = at_work(agents, home, "claude", ClaudeSession)
    look(machine)
    session.answer()
    process.kill()
    with Archive() as archive:
        ProcessWatcher(archive).look(roots.configured(settings.load(PLUGINS.names)), caught_up=True)
    assert machine.sessions()[session.id]["state"] == "running"
    assert states(machine, session) == ["completed"]


def test_death_survives_a_rebuild_and_a_resumed_session_runs_again(machine, home, agents, monkeypatch):
    process, session, sign = at_work(agents, home, "claude", ClaudeSession)
    process.kill()
    look(machine)
    sign.unlink()
    monkeypatch.setattr(PLUGINS["claude"], "version", PLUGINS["claude"].version + 1)
    assert machine.capture()[session.id]["state"] == "unfinished"
    agents.start("claude", "--resume").hold(session)
    assert states(machine, session.ask("Go on.")) == ["running"]


def test_reused_pid_is_no_sign_of_life(machine, home, agents):
    _, session, _ = at_work(agents, home, "claude", ClaudeSession, procStart="1")
    assert states(machine, session) == ["unfinished"]


@pytest.mark.parametrize(
    "fields", [{"pidDomain": f"linux:{'0' * 32}:pid:[1]"}, {"pidDomain": None}, {"pid": "7"}, {"pid": -1}]
)
def test_pid_file_of_another_namespace_or_that_makes_no_sense_proves_nothing(machine, home, agents, fields):
    process, session, _ = at_work(agents, home, "claude", ClaudeSession, **fields)
    process.kill()
    (home / ".claude/sessions/8.json").write_text('{"pid": ')
    os.mkfifo(home / ".claude/sessions/9.json")
    assert states(machine, session) == ["running"]


def test_free_lock_proves_nothing_from_inside_a_container(machine, home, agents, monkeypatch):
    see_everything(monkeypatch, False)
    process, session, _ = at_work(agents, home, "codex", CodexThread)
    process.kill()
    assert states(machine, session) == ["running"]


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2], ids=["cp -r", "rsync -a"])
@pytest.mark.parametrize(("program", "writer"), [*WITH_SIGNS, ("gemini", GeminiChat)])
def test_copied_home_is_unknown(machine, home, agents, program, writer, copy):
    process, session = agents.start(program, cwd=home), writer(home, cwd=str(home), age=0)
    if program != "gemini":
        process.hold(session)
    session.ask()
    process.kill()
    time.sleep(0.2)
    shutil.copytree(home, machine.renew(), copy_function=copy, dirs_exist_ok=True)
    assert states(machine, session) == ["running"]


def test_session_that_goes_on_beside_a_free_lock_is_not_taken_for_dead_again(machine, home, agents):
    process, session, _ = at_work(agents, home, "codex", CodexThread)
    process.kill()
    assert states(machine, session) == ["unfinished"]
    time.sleep(0.01)
    assert states(machine, session.ask("From another machine.")) == ["running"]


def test_lock_that_a_file_server_holds_for_a_client_is_no_free_lock(machine, home, agents):
    process, session, sign = at_work(agents, home, "codex", CodexThread)
    process.kill()
    with sign.open("r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        assert states(machine, session) == ["running"]
    assert states(machine, session) == ["unfinished"]


def test_vendors_lock_is_never_tried(machine, home, agents, monkeypatch):
    process, session, sign = at_work(agents, home, "codex", CodexThread)
    tried, flock = set(), fcntl.flock

    def noting(file, how):
        tried.add(os.fstat(file if isinstance(file, int) else file.fileno()).st_ino)
        flock(file, how)

    monkeypatch.setattr(fcntl, "flock", noting)
    look(machine)
    process.kill()
    assert states(machine, session) == ["unfinished"]
    assert tried, "kintail's own locks are taken this way"
    assert sign.stat().st_ino not in tried


def test_agent_with_no_sign_is_found_by_its_program_and_folder(machine, home, agents):
    shop, lab = home / "shop", home / "lab"
    for folder in (shop, lab):
        folder.mkdir()
    doomed, _ = agents.start("gemini", cwd=shop), agents.start("gemini", cwd=lab)
    agents.start("sleeper", cwd=shop)  # The command that it was running lives on.
    chats = [GeminiChat(home, cwd=str(folder), age=0).ask() for folder in (shop, lab, home / "elsewhere")]
    doomed.kill()
    assert states(machine, *chats) == ["unfinished", "running", "running"]
    # Its program evidently runs under a name that kintail does not know.
    assert states(machine, chats[0].ask("More.")) == ["running"]


def test_pi_dies_with_a_process_that_was_seen_and_takes_its_children_along(machine, home, agents):
    (embedded := home / "app").mkdir()
    process = agents.start("pi", cwd=home)
    root = PiSession(home, cwd=str(home), age=0).ask()
    sessions = root, root.child("Scout", cwd=str(home)).ask(), PiSession(home, cwd=str(embedded), age=0).ask()
    assert states(machine, *sessions) == ["running"] * 3
    process.kill()
    assert states(machine, *sessions) == ["unfinished", "unfinished", "running"]


@pytest.mark.parametrize(("words", "wraps"), [(["opencode"], False), (["node", "/bin/opencode"], True)])
def test_agent_without_arguments_is_no_wrapper_of_the_one_that_it_launches(words, wraps):
    parent, child = Process(os.getpid()), Process(os.getpid())
    parent.name, parent.words = words[0], words
    child.name, child.words = "opencode", ["opencode"]
    assert parent.wraps(child) == wraps


def test_of_two_in_one_folder_with_no_sign_neither_is_taken_for_dead(machine, home, agents):
    doomed, _ = (agents.start("gemini", cwd=home) for _ in range(2))
    chats = [GeminiChat(home, cwd=str(home), age=0).ask() for _ in range(2)]
    look(machine)
    doomed.kill()
    assert states(machine, *chats) == ["running", "running"]


def test_permission_prompt_is_that_of_the_subagent_whose_call_is_open(machine, home, agents):
    process, root, _ = at_work(agents, home, "claude", ClaudeSession)
    thinking, asking = ClaudeSession(home, root).ask(), ClaudeSession(home, root).ask()
    asking.shell("rm -r build")

    def needs():
        sessions = look(machine)
        return [sessions[writer.id]["waiting_for"] for writer in (root, thinking, asking)]

    process.hold(root, status="waiting", waitingFor="permission prompt")
    assert needs() == ["permission prompt", None, "permission prompt"]
    process.hold(root)
    assert needs() == [None] * 3
    process.hold(root, status="waiting", waitingFor="permission prompt")
    look(machine)
    process.kill()
    assert needs() == [None] * 3


def test_open_question_waits_until_it_is_answered_or_left_behind(machine, home):
    answered, left = ClaudeSession(home, age=0).ask(), ClaudeSession(home, age=0).ask()
    call, _ = answered.use("AskUserQuestion"), left.use("AskUserQuestion")
    assert [s["waiting_for"] for s in machine.capture().values()] == ["input needed"] * 2
    answered.result(call, "SQLite")
    left.ask("Never mind.")
    assert [(s["state"], s["waiting_for"]) for s in machine.capture().values()] == [("running", None)] * 2


def test_copilot_waits_while_any_permission_request_is_open(machine, home):
    agent = CopilotAgent(home, age=0).ask()
    for request in "ab":
        agent.event("permission.requested", requestId=request, permissionRequest={"toolCallId": agent.use("bash")})
    needs = []
    for request in "ab":
        agent.event("permission.completed", requestId=request)
        needs.append(machine.capture()[agent.id]["waiting_for"])
    assert needs == ["permission prompt", None]


@pytest.mark.parametrize(("status", "state"), [("busy", "running"), ("idle", "unfinished")])
def test_hours_of_silence_in_a_call_end_no_agent_that_is_known_to_be_busy(
    machine, home, agents, monkeypatch, status, state
):
    _, session, _ = at_work(agents, home, "claude", ClaudeSession, status=status)
    session.shell("make world")
    look(machine)
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + HOURS * 10**9)
    assert states(machine, session) == [state]


def test_daemon_sees_a_kill_and_closes_the_streams(machine, home, agents, server):
    # It began before its process, so the daemon has no cause to look at that one's ancestors.
    root = ClaudeSession(home, age=0).ask()
    time.sleep(0.05)
    process = agents.start("claude", "--resume")
    process.hold(root)
    child = ClaudeSession(home, root).ask()
    machine.connect(server)
    with machine.daemon():
        eventually(lambda: len(machine.sql("SELECT process FROM observations")) == 2)
        process.kill()
        eventually(lambda: machine.sql("SELECT closed FROM deliveries") == [(1,), (1,)])
    assert [machine.sessions()[writer.id]["state"] for writer in (root, child)] == ["unfinished"] * 2


def test_kintail_server_is_told_of_a_wait_and_of_a_death(machine, home, agents, tmp_path):
    process, session, _ = at_work(agents, home, "claude", ClaudeSession, waitingFor="permission prompt")
    with Served(tmp_path) as served:
        served.connect()

        def there():
            look(machine)
            assert machine.deliver() is None
            return [served.sessions(machine)[session.id][key] for key in ("state", "waiting_for")]

        assert there() == ["running", "permission prompt"]
        process.kill()
        assert there() == ["unfinished", None]


@pytest.mark.parametrize("command", ["tree", "list", "ps"])
def test_command_loads_no_psutil_when_nobody_is_in_mid_turn(machine, home, command):
    ClaudeSession(home, age=0).turn()
    for writer in (ClaudeSession, CodexThread, GeminiChat):
        writer(home, age=HOURS).ask()
    machine.capture()
    program = f"from kintail.cli.main import main; import sys; sys.argv[1:] = [{command!r}]; main()"
    ran = subprocess.run([sys.executable, "-X", "importtime", "-c", program], capture_output=True, check=True)
    assert (b"kintail.cli.freshness" in ran.stderr, b"psutil" in ran.stderr) == (True, False)


def test_watcher_reads_no_process_once_nothing_more_can_be_learnt(machine, home, agents, monkeypatch):
    see_everything(monkeypatch, False)
    GeminiChat(home, cwd=str(home), age=0).ask()
    machine.capture()
    with Archive() as archive:
        watcher, configured = ProcessWatcher(archive), roots.configured(settings.load(PLUGINS.names))
        for _ in range(10):
            watcher.look(configured, caught_up=True)
        monkeypatch.setattr(psutil, "pids", lambda: pytest.fail("it listed the processes"))
        watcher.look(configured, caught_up=True)
        assert not watcher.is_needed
