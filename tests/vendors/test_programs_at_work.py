"""What many programs have in common while they work: shell launches, the calling agent, waiting and their processes."""

import json
import shlex

import pytest

import cursor_store
import open_turns
from kintail.vendors.fields import moment
from open_turns import ID, Turn
from stand_ins import look
from transcripts import ClaudeSession
from written_files import append_lines, now, picked, write_json

TASK = "Check the cart for rounding errors"
# Each vendor's shell tool and its argument, how it is started with a prompt, and how it is resumed.
PROGRAMS = {
    "amp": ("Bash", "cmd", "amp -x", "amp threads continue"),
    "antigravity": ("run_command", "CommandLine", "agy -p", "agy --conversation"),
    "cline": ("run_commands", "commands", "cline --act", "cline --id"),
    "crush": ("bash", "command", "crush run --quiet", "crush --session"),
    "cursor": ("Shell", "command", "cursor-agent -p", "cursor-agent --resume"),
    "droid": ("Execute", "command", "droid exec --auto high", "droid --resume"),
    "goose": ("shell", "command", "goose run -t", "goose session --resume --session-id"),
    "hermes": ("terminal", "command", "hermes -z", "hermes --resume"),
    "kilo": ("bash", "command", "kilo run --auto", "kilo --session"),
    "kimi": ("Bash", "command", "kimi -p", "kimi --session"),
    "kiro": ("shell", "command", "kiro-cli chat --no-interactive", "kiro-cli chat --resume-id"),
    "openclaw": ("exec", "command", "openclaw agent --message", None),
    "qwen": ("run_shell_command", "command", "qwen --yolo -p", "qwen --resume"),
    "vibe": ("file_system.bash", "command", "vibe -p", "vibe --resume"),
    "vscode": ("run_in_terminal", "command", None, None),
}
VARIABLES = {
    "amp": "AMP_CURRENT_THREAD_ID",
    "antigravity": "ANTIGRAVITY_CONVERSATION_ID",
    "cursor": "CURSOR_CONVERSATION_ID",
    "goose": "AGENT_SESSION_ID",
    "hermes": "HERMES_SESSION_ID",
    "kiro": "KIRO_SESSION_ID",
    "qwen": "QWEN_CODE_SESSION_ID",
}
QUESTION_TOOLS = {
    "antigravity": "ask_question",
    "cline": "ask_question",
    "cursor": "AskQuestion",
    "droid": "AskUser",
    "hermes": "clarify",
    "kilo": "question",
    "kimi": "AskUserQuestion",
    "qwen": "ask_user_question",
    "vibe": "ask_user_question",
}


def at_work(home, vendor, command="make", *, prompt="Go", at=None):
    tool, argument, *_ = PROGRAMS[vendor]
    return getattr(open_turns, vendor)(home, Turn(prompt, tool, {argument: command}, at or now() - 1000))


@pytest.mark.parametrize("vendor", [vendor for vendor, program in PROGRAMS.items() if program[2]])
def test_program_started_from_a_shell_in_the_same_second_is_its_child(machine, home, vendor):
    lead = ClaudeSession(home, age=0).ask()
    call = lead.shell(f"{PROGRAMS[vendor][2]} {shlex.quote(TASK)}")
    child = at_work(home, vendor, prompt=TASK, at=lead.now())
    assert picked(machine.capture()[child], "parent", "spawn_call") == (lead.id, call)


@pytest.mark.both_engines
@pytest.mark.parametrize(("earlier", "is_child"), [(0, True), (1000, False)])
def test_start_in_whole_seconds_fits_only_a_call_of_that_second_or_before(machine, home, earlier, is_child):
    lead = ClaudeSession(home, age=0).ask()
    lead.shell(f"agy -p {shlex.quote(TASK)}")
    child = at_work(home, "antigravity", prompt=TASK, at=moment(lead.records()[-1]["timestamp"]) - earlier)
    assert (machine.capture()[child]["parent"] == lead.id) is is_child


@pytest.mark.parametrize("vendor", PROGRAMS)
def test_program_that_starts_an_agent_from_its_shell_is_its_parent(machine, home, vendor):
    lead = at_work(home, vendor, f"claude -p {shlex.quote(TASK)}", at=now() - 5000)
    child = ClaudeSession(home, age=0).ask(TASK)
    assert machine.capture()[child.id]["parent"] == lead


@pytest.mark.parametrize("vendor", PROGRAMS)
def test_why_with_no_id_finds_the_caller_and_reopen_gives_its_command(machine, home, monkeypatch, vendor):
    name = at_work(home, vendor, "kintail why --json")
    machine.capture()
    if vendor in VARIABLES:
        monkeypatch.setenv(VARIABLES[vendor], name)
    assert [hop["id"] for hop in machine.json("why")] == [name]
    if command := PROGRAMS[vendor][3]:
        assert machine.json("reopen", name)["argv"] == [*command.split(), name]
    else:
        assert "no command is known" in machine.error("reopen", name)


def test_person_is_not_taken_for_an_agent_that_is_at_work(machine, home):
    at_work(home, "droid", "make")
    assert "no agent is running this command" in machine.error("why")


def test_two_agents_with_no_variable_and_the_same_call_are_not_guessed_between(machine, home):
    names = [at_work(home, vendor, "kintail why") for vendor in ("droid", "kimi")]
    error = machine.error("why")
    assert all(part in error for part in ("not certain", *names))


@pytest.mark.parametrize("agent", ["", "Explore-call_1"])
def test_qwens_second_variable_names_the_caller_behind_a_script(machine, home, monkeypatch, agent):
    at_work(home, "qwen", "./report.sh")
    prompt = json.loads((home / f".qwen/projects/-work-app/chats/{ID}.jsonl").read_text().splitlines()[0])
    append_lines(home / f".qwen/projects/-work-app/subagents/{ID}/agent-Explore-call_1.jsonl", prompt)
    monkeypatch.setenv("QWEN_CODE_SESSION_ID", ID)
    monkeypatch.setenv("QWEN_CODE_AGENT_ID", agent)
    assert machine.json("why")[0]["id"] == (agent or ID)


def test_reopen_names_a_hermes_profile_and_a_migrated_kimi_sessions_new_id(machine, home):
    hermes = at_work(home, "hermes")
    (home / ".hermes/profiles/work").mkdir(parents=True)
    (home / ".hermes/state.db").rename(home / ".hermes/profiles/work/state.db")
    old = "0a1b2c3d-0000-4000-8000-000000000002"
    at_work(home, "kimi")
    (folder := open_turns.kimi_file(home).parents[2]).rename(folder.with_name(f"ses_{old}"))
    machine.capture()
    assert machine.json("reopen", hermes)["argv"] == ["hermes", "--resume", hermes, "-p", "work"]
    assert machine.json("reopen", old)["argv"] == ["kimi", "--session", f"ses_{old}"]


def test_chat_that_only_cursors_ide_has_cannot_be_reopened(machine, home):
    cursor_store.write_transcript(home, cursor_store.asks("Go"))
    machine.capture()
    assert "no command is known" in machine.error("reopen", cursor_store.ROOT)


@pytest.mark.parametrize("vendor", QUESTION_TOOLS)
def test_open_question_is_waiting(machine, home, vendor):
    name = getattr(open_turns, vendor)(home, Turn("Go", QUESTION_TOOLS[vendor], {"question": "Which?"}, now()))
    assert picked(machine.capture()[name], "state", "waiting_for") == ("running", "input needed")


def test_question_in_a_cursor_transcript_ends_with_the_next_line_though_it_has_no_result(machine, home):
    lines = [cursor_store.asks("Go"), cursor_store.says("", AskQuestion={}), cursor_store.says("", Shell={})]
    for count, need in ((2, "input needed"), (3, None)):
        cursor_store.write_transcript(home, *lines[:count])
        assert picked(machine.capture()[cursor_store.ROOT], "state", "waiting_for") == ("running", need)


def amp_asks(home, is_open):
    path = home / f".local/share/amp/threads/T-{ID}.json"
    thread, run = json.loads(path.read_text()), {"status": "blocked-on-user" if is_open else "in-progress"}
    thread["messages"][2:] = [{"role": "user", "content": [{"type": "tool_result", "toolUseID": "call", "run": run}]}]
    write_json(path, thread)


def kimi_asks(home, is_open):
    kind = "interaction.request" if is_open else "interaction.resolved"
    append_lines(open_turns.kimi_file(home), {"type": kind, "id": "r", "kind": "approval", "time": now()})


def kiro_asks(home, is_open):
    """In the newer store, which outranks the other."""
    kinds = ("turn_start", "user", "pending_interaction") if is_open else ("interaction_resolved",)
    payloads = ({"type": kind, "content": "Go", "toolCallId": "call"} for kind in kinds)
    events = ({"id": payload["type"], "timestamp": now(), "payload": payload} for payload in payloads)
    append_lines(home / f".kiro/sessions/0123abcd/{ID}/messages.jsonl", *events)


def vibe_asks(home, is_open):
    state = {"status": "open" if is_open else "answered"}
    entry = {"id": "r", "type": "callback", "detail": {"kind": "approval"}, "state": state}
    append_lines(open_turns.vibe_journal(home), {"type": "projection_delta", "payload": {"delta": [{"entry": entry}]}})


def vscode_asks(home, is_open):
    change = {"kind": 1, "k": ["requests", 0, "modelState"], "v": {"value": 4 if is_open else 0}}
    append_lines(open_turns.vscode_file(home), change)


@pytest.mark.parametrize(
    ("vendor", "asks", "need"),
    [
        ("amp", amp_asks, "permission prompt"),
        ("kimi", kimi_asks, "permission prompt"),
        ("kiro", kiro_asks, "permission prompt"),
        ("vibe", vibe_asks, "permission prompt"),
        ("vscode", vscode_asks, "input needed"),
    ],
)
def test_recorded_prompt_is_waiting_until_it_is_answered(machine, home, vendor, asks, need):
    name = at_work(home, vendor)
    for is_open in (True, False):
        asks(home, is_open)
        assert picked(machine.capture()[name], "state", "waiting_for") == ("running", need if is_open else None)


SIGNS = {
    "cline": ("cline", ".cline/data/sessions/{0}/{0}.json"),
    "kiro": ("kiro-cli-chat", ".kiro/sessions/cli/{0}.lock"),
    "qwen": ("qwen", ".qwen/projects/-work-app/chats/{0}.runtime.json"),
    "vibe": ("vibe", ".vibe/logs/session/active/{0}.lock"),
}


def leave_sign(home, vendor, name, process):
    path = home / SIGNS[vendor][1].format(name)
    if vendor == "vibe":
        process.lock(path)
    else:
        write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | {"pid": process.pid})


@pytest.mark.parametrize("vendor", SIGNS)
def test_killed_program_is_unfinished(machine, home, agents, vendor):
    process = agents.start(SIGNS[vendor][0])
    name = at_work(home, vendor, at=now())
    leave_sign(home, vendor, name, process)
    assert look(machine)[name]["state"] == "running"
    process.kill()
    assert look(machine)[name]["state"] == "unfinished"


@pytest.mark.parametrize("vendor", SIGNS)
def test_program_behind_a_script_is_linked_by_its_process(machine, home, agents, vendor):
    launcher, lead = agents.start("claude"), ClaudeSession(home, age=0).ask()
    launcher.hold(lead)
    lead.shell("./review.sh")
    process = launcher.launch(agents.new(SIGNS[vendor][0]))
    name = at_work(home, vendor, at=now() + 50)
    leave_sign(home, vendor, name, process)
    assert look(machine)[name]["parent"] == lead.id
