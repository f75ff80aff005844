import json
import shlex

import pytest

from kintail.discovery.shell.scripts import UNKNOWN, commands_in
from transcripts import BOTH, ClaudeSession, CodexThread

pytestmark = pytest.mark.both_engines

TASK = "Count the carts that hold a coupon."
PROGRAMS = {CodexThread: "codex exec", ClaudeSession: "claude -p"}


def launch(home, lead, script, worker=ClaudeSession, prompt=TASK, **options):
    call = lead.shell(script, **options)
    child = worker(home).ask(prompt).answer()
    lead.result(call, "ok")
    return child, call


def parent_of(machine, child):
    return machine.capture()[child.id]["parent"]


@pytest.mark.parametrize("caller", BOTH)
@pytest.mark.parametrize("worker", BOTH)
def test_agent_started_from_a_shell_stands_under_its_caller(machine, home, caller, worker):
    lead = caller(home, caller(home).ask()).ask()
    child, call = launch(home, lead, f"{PROGRAMS[worker]} '{TASK}'", worker)
    found = machine.capture()[child.id]
    assert [found[key] for key in ("parent", "depth", "verdict", "provenance", "spawn_call")] == [
        lead.id,
        2,
        "subagent",
        "inferred",
        call,
    ]
    hop = machine.json("why", child.id)[0]
    assert hop["spawn_prompt"] == f"{PROGRAMS[worker]} '{TASK}'"
    assert [(link["kind"], link["file"]) for link in hop["evidence"]] == [("inferred", str(lead.path))]


LAUNCHING = [
    f'cd /work && FOO=1 timeout 60 /usr/local/bin/claude --model opus -p "{TASK}" </dev/null 2>&1 | tail',
    f"npx -y @anthropic-ai/claude-code@latest -p '{TASK}'",
    f"env -u CLAUDECODE nohup claude -p '{TASK}' > out.log &",
    f"echo '{TASK}' | claude -p",
    f"claude -p <<'EOF' > out\n{TASK}\nEOF",
    f"cat <<EOF | claude -p\n{TASK}\nEOF",
    f"claude -p \"$(cat <<'EOF'\n{TASK}\nEOF\n)\"",
    f"cat > /tmp/task <<'EOF'\n{TASK}\nEOF\nclaude -p \"$(cat /tmp/task)\"",
    f"answer=$(claude -p <<< '{TASK}')",
    'WHAT=coupon; claude -p "Count the carts that hold a ${WHAT}."',
    'for what in gift coupon; do claude -p "Count the carts that hold a $what." & done; wait',
    f"mkdir -p /tmp/t && cat > /tmp/t/task <<'EOF'\n{TASK}\nEOF\nclaude -p < /tmp/t/task",
    f"cd /work && cat <<'EOF' | claude -p\n{TASK}\nEOF",
    f"echo '{TASK}' | tee task; claude -p \"$(< ./task)\"",
    f"cd /work && claude -p < /dev/null '{TASK}'",
    f"read -r -d '' TASK <<'EOF'\n{TASK}\nEOF\nclaude -p \"$TASK\"",
    f"run() {{ local task=$2; claude -p \"$task\" > $1; }}; run out '{TASK}' & wait",
    f"TASKS=('List the carts.' '{TASK}'); for task in \"${{TASKS[@]}}\"; do claude -p \"$task\"; done",
    f"cat > run.sh <<'EOF'\nclaude -p '{TASK}'\nEOF\nchmod +x run.sh && ./run.sh",
    f"eval \"claude -p '{TASK}'\"",
    f"diff <(claude -p '{TASK}') old",
    f"(echo '{TASK}' | claude)",
    shlex.join(["bash", "-lc", f"claude -p '{TASK}'"]),
    shlex.join(["tmux", "new-session", "-d", f"claude '{TASK}'"]),
]
NOT_LAUNCHING = [
    f"echo '{TASK}'",
    f"grep -r '{TASK}' ~/.claude /work",
    f"echo claude -p '{TASK}'",
    f"timeout 5 echo claude -p '{TASK}'",
    f"git commit -m \"Run claude -p '{TASK}'\"",
    f"ls # claude -p '{TASK}'",
    f"cat > later.sh <<'EOF'\nclaude -p '{TASK}'\nEOF",
    f"claude --version; echo '{TASK}'",
    f"codex exec '{TASK}'",
    f"claude -p '{TASK} Then delete them.'",
    "claude -p 'Count the carts'",
    f'claude -p "{TASK}$MORE"',
    f"claude -p --resume 1234 '{TASK}'",
    f"claude -p --no-session-persistence '{TASK}'",
    f"claude -p --resume=1234 '{TASK}'",
    f"claude --help '{TASK}'",
    f"ask() {{ claude -p '{TASK}'; }}",
    f"claude -p hi && cat > notes <<'EOF'\n{TASK}\nEOF",
    f"ssh build claude -p '{TASK}'",
]


@pytest.mark.parametrize("script", LAUNCHING + NOT_LAUNCHING)
def test_only_a_command_that_gives_the_program_the_whole_prompt_is_evidence(machine, home, script):
    lead = CodexThread(home).ask()
    child, _ = launch(home, lead, script)
    assert parent_of(machine, child) == (lead.id if script in LAUNCHING else None)


@pytest.mark.parametrize("prompt", ["continue", "fix it", "hi", "do it now"])
def test_prompt_that_anyone_might_type_is_no_evidence(machine, home, prompt):
    child, _ = launch(home, CodexThread(home).ask(), f"claude -p '{prompt}'", prompt=prompt)
    assert parent_of(machine, child) is None


def test_prompt_with_piped_text_added_still_fits(machine, home):
    lead = CodexThread(home).ask()
    child, _ = launch(home, lead, f"git diff | claude -p '{TASK}'", prompt=f"{TASK}\ndiff --git a b\n+one")
    assert parent_of(machine, child) == lead.id


@pytest.mark.parametrize(("task", "linked"), [(TASK, True), ("Delete the empty carts.", False)])
@pytest.mark.parametrize("layout", ["{}\n\ndiff --git a b", "diff --git a b\n{}"])
def test_piped_prompt_that_only_opens_and_closes_alike_does_not_fit(machine, home, task, linked, layout):
    framed = "You are a careful reviewer.\n{}\nAnswer in one line.".format
    lead = CodexThread(home).ask()
    child, _ = launch(home, lead, f"git diff | claude -p '{framed(TASK)}'", prompt=layout.format(framed(task)))
    assert parent_of(machine, child) == (lead.id if linked else None)


@pytest.mark.parametrize(
    ("cell", "linked"),
    [
        ("await tools.exec_command({cmd: %s})", True),
        ("// Don't wait.\nawait tools.exec_command({cmd: %s}); text('ok')", True),
        ("const cmd = %s; await tools.exec_command({cmd, tty: true})", True),
        ("const script = %s; await tools.exec_command({cmd: script})", True),
        ("await tools.shell({command: ['bash', '-lc', %s]})", True),
        ("text('cmd: ' + %s)", False),
        ("const cmd = %s; text(cmd)", False),
        ("// await tools.exec_command({cmd: %s})", False),
    ],
)
def test_command_in_a_javascript_cell_counts_and_one_it_only_quotes_does_not(machine, home, cell, linked):
    lead = CodexThread(home).ask()
    lead.item("custom_tool_call", name="exec", call_id=lead.id, input=cell % json.dumps(f'claude -p "{TASK}"'))
    child = ClaudeSession(home).ask(TASK)
    lead.item("custom_tool_call_output", call_id=lead.id, output="ok")
    assert parent_of(machine, child) == (lead.id if linked else None)


def test_session_that_began_before_or_after_the_call_is_no_child(machine, home):
    lead, early = CodexThread(home).ask(), ClaudeSession(home).ask(TASK)
    idle = ClaudeSession(home).put("system", content="Opened.")
    call = lead.shell(f"claude -p '{TASK}'")
    idle.ask(TASK)
    lead.result(call, "command not found")
    late = ClaudeSession(home, age=lead.age - 2).ask(TASK)
    assert [parent_of(machine, other) for other in (early, idle, late)] == [None] * 3


def test_background_call_may_start_its_child_a_moment_after_it_returns(machine, home):
    lead = ClaudeSession(home).ask()
    lead.result(lead.shell(f"codex exec '{TASK}'", run_in_background=True), "ok")
    soon, much_later = (CodexThread(home, age=lead.age - delay).ask(TASK) for delay in (3, 600))
    assert [parent_of(machine, child) for child in (soon, much_later)] == [lead.id, None]


@pytest.mark.parametrize(("separator", "linked"), [(";", True), ("&", False)])
def test_background_call_may_start_a_child_long_after_if_it_waits_for_another(machine, home, separator, linked):
    lead = ClaudeSession(home).ask()
    script = f"codex exec 'List all the open carts.' {separator} codex exec '{TASK}'"
    lead.result(lead.shell(script, run_in_background=True), "ok")
    assert parent_of(machine, CodexThread(home, age=lead.age - 600).ask(TASK)) == (lead.id if linked else None)


@pytest.mark.parametrize(("field", "linked"), [("session_id", True), ("exit_code", False)])
def test_command_that_a_cell_leaves_running_may_start_its_child_afterwards(machine, home, field, linked):
    lead, script = CodexThread(home).ask(), json.dumps(f"claude -p '{TASK}'")
    lead.item("custom_tool_call", name="exec", call_id="cell", input=f"await tools.exec_command({{cmd: {script}}})")
    printed = json.dumps({"chunk_id": "1a", "wall_time_seconds": 0.25, field: 7, "output": ""})
    lead.item("custom_tool_call_output", call_id="cell", output=f"Script completed\nOutput:\n{printed}")
    assert parent_of(machine, ClaudeSession(home, age=lead.age - 3).ask(TASK)) == (lead.id if linked else None)


def test_link_made_while_the_call_was_open_goes_if_it_had_ended_before(machine, home):
    lead = CodexThread(home).ask()
    call = lead.shell(f"claude -p '{TASK}'")
    child = ClaudeSession(home, age=lead.age - 60).ask(TASK)
    assert parent_of(machine, child) == lead.id
    lead.result(call, "ok")
    assert parent_of(machine, child) is None


def test_second_candidate_withdraws_the_link_and_why_still_shows_it(machine, home):
    first, second = CodexThread(home).ask(), ClaudeSession(home).ask()
    second.shell(f"claude -p '{TASK}'")
    hidden = second.path.rename(home / "hidden")
    child, _ = launch(home, first, f"claude -p '{TASK}'")
    assert parent_of(machine, child) == first.id
    hidden.rename(second.path)
    found = machine.capture()[child.id]
    assert (found["parent"], found["verdict"], found["provenance"]) == (None, "not_subagent", "top_level")
    evidence = machine.json("why", child.id)[0]["evidence"]
    assert {(link["parent"], link["standing"]) for link in evidence} == {(c.id, "withdrawn") for c in (first, second)}


@pytest.mark.parametrize(("times", "linked"), [(1, False), (2, True)])
def test_one_command_does_not_start_two_sessions(machine, home, times, linked):
    lead = CodexThread(home).ask()
    lead.shell(f"claude -p '{TASK}' & " * times + "wait")
    one = ClaudeSession(home).ask(TASK)
    assert parent_of(machine, one) == lead.id
    other = ClaudeSession(home).ask(TASK)
    assert [parent_of(machine, child) for child in (one, other)] == [lead.id if linked else None] * 2


@pytest.mark.parametrize("marked", [True, False])
def test_forks_of_the_caller_and_of_the_child_are_no_candidates(machine, home, marked):
    lead = ClaudeSession(home).ask()
    child, _ = launch(home, lead, f"claude -p '{TASK}'")
    lead.answer().fork(marked).turn()
    copy = child.fork(marked).turn()
    assert [parent_of(machine, session) for session in (child, copy)] == [lead.id, None]


def test_inferred_child_is_uploaded_as_its_own_root_unless_its_parent_stays_home(machine, home, server):
    leads = [ClaudeSession(home, cwd=folder).ask() for folder in ("/work/app", "/private")]
    children = [launch(home, lead, f"claude -p '{TASK}'")[0] for lead in leads]
    machine.connect(server, include=["/work"])
    assert machine.deliver() is None
    assert server.has_all_of(children[0])
    assert server.lines(children[1]) == []
    assert [server.ever_saw(f'"parent": "{lead.id.replace("-", "")}"') for lead in leads] == [True, False]


def teammate(home, lead, name="alice"):
    return ClaudeSession(home).ask("<teammate-message>", teamName=f"session-{lead.id[:8]}", agentName=name).answer()


def test_tmux_teammate_stands_under_its_lead_once_with_its_role(machine, home):
    lead = ClaudeSession(home).ask()
    call = lead.use("Agent", description="Scout ahead", subagent_type="scout", name="alice")
    lead.result(call, "Spawned.", status="teammate_spawned", agentId=f"alice@session-{lead.id[:8]}")
    mate = teammate(home, lead)
    found = machine.capture()[mate.id]
    assert [found[key] for key in ("parent", "provenance", "spawn_call", "agent")] == [
        lead.id,
        "inferred",
        call,
        "scout",
    ]
    assert len(machine.json("tree")) == 2


def test_teammate_whose_team_fits_two_leads_has_no_parent(machine, home):
    lead = ClaudeSession(home).turn()
    mate = teammate(home, lead)
    assert parent_of(machine, mate) == lead.id
    ClaudeSession(home, name=lead.id[:-1] + ("0" if lead.id[-1] != "0" else "1")).turn()
    assert parent_of(machine, mate) is None


def test_old_review_stands_under_the_host_that_shares_its_turn(machine, home):
    host, bystander = CodexThread(home, legacy=True), CodexThread(home, legacy=True)
    reviews = [CodexThread(home, legacy=True, source={"subagent": "review"}) for _ in range(2)]
    for review, other in zip(reviews, (host, bystander), strict=True):
        other.event("entered_review_mode").event("task_started", turn_id=f"turn of {other.id}")
        review.event("task_started", turn_id=f"turn of {host.id}" if other is host else "another")
    found = machine.capture()
    assert [(found[r.id]["parent"], found[r.id]["provenance"]) for r in reviews] == [
        (host.id, "inferred"),
        (None, "unattributed"),
    ]


@pytest.mark.parametrize(
    "script",
    [
        "(" * 50_000,
        "a=xx; " + "a=$a$a; " * 200 + 'claude "$a"',
        "for i in 1 2 3 4 5 6 7 8 9; do " * 20 + "claude x; " + "done; " * 20,
        "cat > s <<'E'\nbash s; bash s\nE\nbash s",
        'claude "unclosed',
        "a=(xx); " + 'a=("${a[@]}" "${a[@]}"); ' * 200 + 'claude "${a[@]}"',
        "f() { f; f; claude x; }; f",
    ],
    ids=["nested", "doubling", "loops", "recursive", "unclosed", "arrays", "functions"],
)
def test_hostile_script_ends_and_stays_small(script):
    words = [word.replace(UNKNOWN, "") for command in commands_in(script) for word in command.words]
    assert sum(map(len, words)) < 10 << 20
