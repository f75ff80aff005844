"""The ways in which agents start each other without spelling out the prompt, and what only looks like them."""

import json

import pytest

from kintail.discovery.lineage.programs import may_run_an_agent
from transcripts import ClaudeSession, CodexThread

TASK = "Count the carts that hold a coupon."
BANNER = "OpenAI Codex\n--------\nsession id: {}\n--------\nuser\n"


def spawner(machine, child):
    found = machine.capture()[child.id]
    return found["parent"], found["spawn_call"]


def run(home, lead, script, output=BANNER, **options):
    """A call during which a Codex session begins, and whose output may hold its id."""
    call = lead.shell(script, **options)
    child = CodexThread(home, age=lead.age).ask(TASK).answer()
    lead.result(call, output.replace("{}", child.id))
    return child, call


def write(lead, name, text):
    lead.result(lead.use("Write", file_path=f"/work/app/{name}", content=text), "Written.")


STARTING = [
    "./audit.sh",
    "bash scripts/audit.sh cart",
    "make audit 2>&1 | tail -50",
    "npm run audit",
    "uv run python audit.py",
    "python3 -c \"import subprocess; subprocess.run(['codex', 'exec', open('p').read()])\"",
    "codex exec review --uncommitted",
    'codex exec "$(cat old.md)"',
    'P=$(cat old.md); codex exec "$P"',
    "cat old.md | sed s/a/b/ | codex exec -",
    "git diff | codex exec - 2>&1 | tee out.log | grep -v noise",
    "codex exec - < old.md > out.log 2>&1; tail -n 40 out.log",
    "codex exec - < old.md 2> err.log; grep session < err.log",
    "codex exec -o answer.md - < old.md && cat answer.md; git status; ls",
    'out=$(mktemp); codex exec - < old.md &> "$out"; cat "$out"',
    'for task in tasks/*.md; do codex exec - < "$task" & done; wait',
    "ls tasks | xargs -P4 -I@ codex exec @",
    "codex exec --json - < old.md | python3 -c 'import sys; print(sys.stdin.read())'",
    '"$AGENT" exec - < old.md',
]
PRINTING = [
    "sleep 30; cat run.log",
    "tail -f run.log",
    "./test.sh; cat ../run.log | head",
    "sleep 30; cat run.log | grep session; ./test.sh",
    "make test > test.log; cat *.log",
    "sleep 30; ls -R ~/.codex/sessions",
    "make test; grep -r session ~/.codex",
    "make test; rg session",
    "make test; ls | xargs cat",
    "make test; find . -name '*.log' -exec cat {} +",
    'make test; echo "$(cat run.log)"',
    "make test; kintail list --json",
    "make test; uvx kintail ps",
    "make test; ps aux | grep codex",
    "sleep 9; tmux capture-pane -p -t dev",
    "./scripts/agent-status.sh",
    "make logs",
    "python3 render.py ../run.log",
    "make test; tr -d x < run.log",
    "python3 -c \"import time; time.sleep(9); print(open('run.log').read())\"",
    "codex exec resume --last 'Go on with it.'",
    "claude -p 'What does run.log say?'",
    "opencode session list",
    "ssh build codex exec - < old.md",
]


@pytest.mark.parametrize("script", STARTING + PRINTING)
def test_id_in_a_result_counts_only_if_the_command_can_have_started_the_agent(machine, home, script):
    lead = ClaudeSession(home).ask()
    child, call = run(home, lead, script)
    assert spawner(machine, child) == ((lead.id, call) if script in STARTING else (None, None))


@pytest.mark.parametrize(
    ("script", "output", "linked"),
    [
        ("./audit.sh", '{"type":"thread.started","thread_id":"{}"}', True),
        ("./audit.sh", json.dumps({"output": '{"sessionID": "{}"}'}), True),
        ("./audit.sh", '{"type":"session","version":3,"id":"{}"}', True),
        ("./audit.sh", "\x1b[1msession id:\x1b[0m {}", True),
        ("./audit.sh", "Resume    agent --resume={}", True),
        ("./audit.sh", "conversation_id: thread_id={}", True),
        ("codex exec --json - < old.md | jq -r .thread_id", "{}\n", True),
        ("./audit.sh", "rollout-2026-01-02T03-04-05-{}.jsonl", False),
        ("./audit.sh", '[{"id": "{}", "state": "running"}]', False),
        ("codex exec - < old.md", BANNER.format("0ther-5e55ion") + "cat run.log\n" + BANNER, False),
    ],
)
def test_id_must_be_announced(machine, home, script, output, linked):
    lead = ClaudeSession(home).ask()
    child, _ = run(home, lead, script, output)
    assert spawner(machine, child)[0] == (lead.id if linked else None)


def test_id_that_the_command_chooses_needs_no_output(machine, home):
    lead, name = CodexThread(home).ask(), "0b0e3f52-7c1d-4a5e-9f00-1d2c3b4a5e6f"
    call = lead.shell(f"claude -p --session-id {name} < old.md")
    child = ClaudeSession(home, name=name).turn()
    lead.result(call, "Done.")
    assert spawner(machine, child) == (lead.id, call)


def test_session_that_began_before_the_call_is_no_child(machine, home):
    lead, earlier = ClaudeSession(home).ask(), CodexThread(home).turn()
    lead.result(lead.shell("./again.sh"), BANNER.format(earlier.id))
    assert spawner(machine, earlier) == (None, None)


@pytest.mark.both_engines
@pytest.mark.parametrize(
    ("script", "linked"), [("./check.sh", False), ("./spawn-audit.sh", True), ("./check.sh &", True)]
)
def test_agent_that_outlasts_a_script_was_only_printed_by_it_unless_that_may_detach(machine, home, script, linked):
    lead = ClaudeSession(home).ask()
    call = lead.shell(script)
    other = CodexThread(home).ask(TASK)
    lead.result(call, BANNER.format(other.id))
    expected = (lead.id, call) if linked else (None, None)
    assert spawner(machine, other) == expected
    assert spawner(machine, other.work().answer()) == expected


def test_agent_that_a_script_waited_for_keeps_its_parent_when_it_is_resumed(machine, home):
    lead = ClaudeSession(home).ask()
    child, call = run(home, lead, "./audit.sh")
    assert spawner(machine, child.ask("More.")) == (lead.id, call)


def test_agent_that_was_killed_with_its_script_keeps_its_parent(machine, home):
    lead = ClaudeSession(home).ask()
    call, child = lead.shell("timeout 9 ./audit.sh"), CodexThread(home).ask(TASK)
    result = {"type": "tool_result", "tool_use_id": call, "is_error": True, "content": BANNER.format(child.id)}
    lead.put("user", message={"content": [result]})
    assert spawner(machine, child) == (lead.id, call)


RUNNING = "Command running in background with ID: b71. Output is being written to: /tmp/tasks/b71.output"


@pytest.mark.parametrize(
    ("script", "output", "tool", "given", "linked"),
    [
        ("nohup ./audit.sh > a.log 2>&1 &", "", "Bash", {"command": "sleep 5; cat a.log"}, True),
        ("cd sub; codex exec - < old.md 2> a.log &", "", "Read", {"file_path": "/work/app/sub/a.log"}, True),
        ("./audit.sh", RUNNING, "TaskOutput", {"task_id": "b71"}, True),
        ("./audit.sh", RUNNING, "Bash", {"command": "tail /tmp/tasks/b71.output"}, True),
        ("./audit.sh", "Process running with session ID 44", "write_stdin", {"session_id": 44}, True),
        ("./audit.sh", RUNNING, "TaskOutput", {"task_id": "b72"}, False),
        ("./audit.sh > a.log &", "", "Bash", {"command": "cat b.log"}, False),
        ("./audit.sh > a.log &", "", "Bash", {"command": "cat a.log b.log"}, False),
        ("tail -f b.log", RUNNING, "TaskOutput", {"task_id": "b71"}, False),
    ],
)
def test_background_launch_whose_output_a_later_call_reads(machine, home, script, output, tool, given, linked):
    lead = ClaudeSession(home).ask()
    lead.result(call := lead.shell(script), output)
    child = CodexThread(home).ask(TASK)
    assert spawner(machine, child) == (None, None)
    lead.result(lead.use(tool, **given), BANNER.format(child.id))
    assert spawner(machine, child) == ((lead.id, call) if linked else (None, None))


@pytest.mark.parametrize(
    ("script", "linked"),
    [
        ('codex exec "$(cat tasks/one.md)"', True),
        ("codex exec - < /work/app/tasks/one.md", True),
        ("cd tasks && cat one.md | codex exec -", True),
        ('codex exec "$(cat "$PWD/tasks/one.md")"', True),
        ("codex exec --prompt-file tasks/one.md", True),
        ('for task in tasks/*.md; do codex exec - < "$task" & done; wait', True),
        ("./ask.sh tasks/one.md", True),
        ("bash -e ask.sh tasks/one.md", True),
        (f"./pass.sh '{TASK}'", True),
        ("tmux new-session -d './ask.sh tasks/one.md'", True),
        ("cat ask.sh tasks/one.md", False),
        ("codex exec - < one.md", False),
        ("./test.sh tasks/one.md", False),
        ("claude -p < tasks/one.md", False),
    ],
)
def test_prompt_file_and_wrapper_that_the_parent_wrote(machine, home, script, linked):
    lead = ClaudeSession(home).ask()
    write(lead, "tasks/one.md", f"{TASK}\n")
    write(lead, "pass.sh", 'exec codex exec "$@"\n')
    wrapper = '#!/bin/bash\nset -eu\ncd "$(dirname "$0")"\ntask=${1:?}\ncodex exec "$(cat "$task")"'
    lead.result(lead.shell(f"cat > ask.sh <<'EOF'\n{wrapper}\nEOF\nchmod +x ask.sh"), "")
    machine.capture()
    child, call = run(home, lead, script, "ok")
    assert spawner(machine, child) == ((lead.id, call) if linked else (None, None))


def test_prompt_file_is_as_its_successful_edits_left_it(machine, home):
    lead = ClaudeSession(home).ask()
    write(lead, "one.md", TASK.replace("coupon", "gift"))
    lead.result(lead.use("Edit", file_path="one.md", old_string="gift", new_string="coupon"), "Edited.")
    refused = lead.use("Write", file_path="one.md", content="Something else entirely.")
    lead.put("user", message={"content": [{"type": "tool_result", "tool_use_id": refused, "is_error": True}]})
    child, call = run(home, lead, "codex exec - < one.md", "ok")
    assert spawner(machine, child) == (lead.id, call)


def test_ids_tell_apart_two_subagents_that_give_the_same_prompt_at_once(machine, home):
    root = ClaudeSession(home).ask()
    leads = [ClaudeSession(home, root).ask() for _ in range(2)]
    calls = [lead.shell(f"codex exec '{TASK}'") for lead in leads]
    children = [CodexThread(home).ask(TASK) for _ in leads]
    assert spawner(machine, children[0]) == (None, None)
    for lead, call, child in zip(leads, calls, children, strict=True):
        lead.result(call, BANNER.format(child.id))
    assert [spawner(machine, child) for child in children] == [(leads[0].id, calls[0]), (leads[1].id, calls[1])]


@pytest.mark.both_engines
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_grandchild_whose_id_is_echoed_upwards_stays_under_the_middle_in_any_order(machine, home, order):
    root = ClaudeSession(home).ask()
    outer = root.shell("./audit.sh")
    middle = CodexThread(home).ask()
    last, inner = run(home, middle, "./deeper.sh")
    middle.answer()
    root.result(outer, BANNER.format(middle.id) + BANNER.format(last.id))
    writers = (root, middle, last)
    hidden = [writer.path.rename(home / writer.id) for writer in writers]
    for place in order:
        hidden[place].rename(writers[place].path)
        machine.capture()
    assert [spawner(machine, child) for child in (middle, last)] == [(root.id, outer), (middle.id, inner)]


@pytest.mark.parametrize("captured", [True, False])
def test_announced_child_of_a_session_that_stays_home_is_not_uploaded(machine, home, server, captured):
    if not captured:
        machine.configure('[capture]\nexclude_folders = ["/private"]')
    child, _ = run(home, ClaudeSession(home, cwd="/private").ask(), "./audit.sh")
    bystander = CodexThread(home).turn()
    machine.connect(server, include=["/work"] if captured else [])
    assert machine.deliver() is None
    assert (server.lines(child), server.has_all_of(bystander)) == ([], True)


@pytest.mark.parametrize(
    "command",
    ["curl localhost/api", "cat src/agent", "git commit -m 'Mend the agent'", "ls user-agent", "grep -c pi x"],
)
def test_program_name_that_is_only_mentioned_costs_no_parse(command):
    assert not may_run_an_agent(command)


def test_cell_that_computes_its_command_and_prints_nothing_is_the_spawning_call(machine, home):
    lead = CodexThread(home).ask()
    lead.item("custom_tool_call", name="exec", call_id="cell", input="await tools.exec_command({cmd: words.join(' ')})")
    child = CodexThread(home).turn()
    step = {"type": "CommandExecution", "id": "exec-1", "command": ["bash", "-lc", "./audit.sh"], "exit_code": 0}
    lead.event("item_completed", item=step | {"aggregated_output": BANNER.format(child.id)})
    lead.item("custom_tool_call_output", call_id="cell", output="Script completed")
    assert spawner(machine, child) == (lead.id, "cell")
