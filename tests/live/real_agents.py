"""Real agents under `kintail watch`: killed, waiting for a person, and launched from another agent's shell.

Only `make test-live` runs this file, which is why its name is not a test's.
"""

import shlex
import sys
from dataclasses import dataclass, field

import pytest

import stand_ins
from scripted_model import REVIEW, VENDORS, Ask, Shell, Spawn, headless, interactive, prompt
from stage import NOTICE, silent, staged

BRIEF = [Shell("sleep 3")]  # The job of an agent that only has to live for a while.
PEOPLES = {"persons-claude": "claude", "persons-codex": "codex"}
REVIEW_HOST = "review-host"  # `codex exec review` is a session that never speaks, with the reviewer as its child.


def script(*lines):
    return "\n".join(("#!/bin/sh", *lines, ""))


@pytest.mark.parametrize("vendor", VENDORS)
def test_killed_agent_is_unfinished_with_its_child(machine, vendor):
    with staged(machine, {"root": [Spawn("child")], "child": [silent("child")]}) as stage:
        stage.start(vendor, "root")
        stage.until_silent("child")
        stage.identify("root", "child")
        stage.stays("state", {"root": "running", "child": "running"}, 2)
        stage.kill("root")
        stage.comes_to("state", {"root": "unfinished", "child": "unfinished"})


def test_command_knows_with_no_daemon_that_agents_which_it_never_saw_alive_are_gone(machine, monkeypatch):
    stand_ins.see_everything(monkeypatch)
    with staged(machine, {vendor: [silent(vendor)] for vendor in VENDORS}, watched=False) as stage:
        for vendor in VENDORS:
            stage.start(vendor, vendor)
            stage.until_silent(vendor)
            if vendor == "copilot":  # It creates its transcript a moment after its first call has begun.
                stage.until(lambda: any(file.stat().st_size for file in machine.home.glob(".copilot/*/*/events.jsonl")))
            stage.kill(vendor)
        states = {session["vendor"]: session["state"] for session in stand_ins.look(machine).values()}
        assert states == dict.fromkeys(VENDORS, "unfinished")


def test_ctrl_c_ends_an_opencode_session(machine):
    with staged(machine, {"root": [silent("root")]}) as stage:
        stage.start("opencode", "root")
        stage.until_silent("root")
        stage.identify("root")
        stage.press_ctrl_c("root")
        stage.comes_to("state", {"root": "unfinished"})


def test_quiet_agent_outlives_its_twin_in_the_same_folder(machine):
    quiet, doomed = [f"quiet-{vendor}" for vendor in VENDORS], [f"killed-{vendor}" for vendor in VENDORS]
    with staged(machine, {job: [silent(job)] for job in quiet + doomed}) as stage:
        for wave in (quiet[::2] + doomed[1::2], doomed[::2] + quiet[1::2]):
            for job in wave:
                stage.start(job.partition("-")[2], job)
            stage.until_silent(*wave)
        stage.identify(*quiet, *doomed)
        for job in doomed:
            stage.kill(job)
        stage.stays("state", dict.fromkeys(quiet, "running"), NOTICE)
        # Of Gemini and OpenCode, nothing says for certain which process had which session.
        stage.comes_to("state", {f"killed-{vendor}": "unfinished" for vendor in ("claude", "codex", "copilot")})


NEEDS_APPROVAL = Shell("touch approved && ./migrate.sh")


@pytest.mark.parametrize(
    ("vendor", "steps", "dialog", "need"),
    [
        ("claude", [NEEDS_APPROVAL], "Do you want to proceed?", "permission prompt"),
        ("claude", [Ask(), Shell("./migrate.sh")], "Use PostgreSQL", "input needed"),
        ("claude", [Spawn("child")], "Do you want to proceed?", "permission prompt"),
        ("copilot", [NEEDS_APPROVAL], "Do you want to run this command?", "permission prompt"),
    ],
    ids=["claude-approval", "claude-question", "claude-subagent", "copilot"],
)
def test_agent_waits_until_the_person_answers(machine, vendor, steps, dialog, need):
    with staged(machine, {"root": steps, "child": [NEEDS_APPROVAL]}) as stage:
        stage.write({"migrate.sh": script(silent("root").command)})
        stage.run("tmux", "new-session", "-d", "-x", "120", "-y", "50", *interactive(vendor, prompt("root")))
        stage.until(lambda: dialog in stage.run("tmux", "capture-pane", "-p"))
        jobs = ["root", "child"] if isinstance(steps[0], Spawn) else ["root"]
        stage.until(lambda: len(machine.sessions()) == len(jobs))
        stage.ids = {jobs[session["depth"]]: name for name, session in machine.sessions().items()}
        asking = jobs[-1]
        stage.comes_to("waiting_for", {asking: need})
        assert "waiting" in machine.out("ps")
        stage.run("tmux", "send-keys", "Enter")
        stage.until_silent("root")
        stage.comes_to("waiting_for", dict.fromkeys(jobs))
        stage.stays("state", {asking: "running"}, 1)


@dataclass(frozen=True)
class Shape:
    """One way to launch agents: the root's step, and each agent's parent.

    An agent plays BRIEF unless `jobs` has it. Its prompt is in `tasks/<job>.md`.
    """

    step: object
    parents: dict
    files: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)


def from_a_subagent(command):
    parents = {"worker": "root", "of-worker": "worker"}
    return Shape(Spawn("worker"), parents, jobs={"worker": [Shell(command)]})


SHAPES = {
    "claude": [
        Shape(Shell("cat tasks/piped.md | claude -p"), {"piped": "root"}),
        Shape(
            Shell("./audit.sh"),
            {"wrapped": "root"},
            {"audit.sh": script(f"codex exec '{prompt('wrapped')}' </dev/null >audit.log 2>&1")},
        ),
        Shape(Shell(f"seq 2 | xargs -P2 -I@ claude -p '{prompt('xargs-@')}'"), {"xargs-1": "root", "xargs-2": "root"}),
        Shape(Shell("codex exec review --uncommitted"), {REVIEW_HOST: "root", REVIEW: REVIEW_HOST}),
        Shape(Shell("setsid nohup codex exec - < tasks/detached.md >/dev/null 2>&1 &"), {"detached": "root"}),
        Shape(Shell('gemini --yolo -p "$(cat tasks/gemini.md)"'), {"gemini": "root"}),
        Shape(Shell("opencode run --auto $(cat tasks/opencode.md)"), {"opencode": "root"}),
        Shape(Shell('copilot --disable-builtin-mcps --allow-all -p "$(cat tasks/copilot.md)"'), {"copilot": "root"}),
        # Both subagents are in a shell call at once, and both shells carry the root's id.
        Shape(
            Spawn("left", "right"),
            {"left": "root", "right": "root", "of-left": "left", "of-right": "right"},
            jobs={
                "left": [Shell("claude -p < tasks/of-left.md")],
                "right": [Shell("codex exec - < tasks/of-right.md 2>/dev/null")],
            },
        ),
        # The last inherits the variables of both that are above it.
        Shape(
            Shell("codex exec - < tasks/middle.md 2>/dev/null"),
            {"middle": "root", "last": "middle"},
            jobs={"middle": [Shell("claude -p < tasks/last.md")]},
        ),
    ],
    "codex": [
        Shape(Shell('claude -p "$(cat tasks/substituted.md)"'), {"substituted": "root"}),
        Shape(
            Shell("make audit"), {"made": "root"}, {"Makefile": "audit:\n\t@codex exec - < tasks/made.md 2>/dev/null\n"}
        ),
        Shape(
            Shell('for task in tasks/loop-*.md; do codex exec - < "$task" > "$task.log" 2>&1 & done; wait'),
            {"loop-1": "root", "loop-2": "root"},
        ),
        Shape(
            Shell(f"{shlex.quote(sys.executable)} audit.py"),
            {"scripted": "root"},
            {"audit.py": f"import subprocess\nsubprocess.run(['claude', '-p'], input=b'{prompt('scripted')}')\n"},
        ),
        from_a_subagent("claude -p < tasks/of-worker.md"),
    ],
    **{
        vendor: [
            Shape(Shell("codex exec - < tasks/direct.md 2>/dev/null"), {"direct": "root"}),
            from_a_subagent("codex exec - < tasks/of-worker.md 2>/dev/null"),
        ]
        for vendor in ("copilot", "gemini", "opencode")
    },
}


@pytest.mark.parametrize("vendor", SHAPES)
def test_launched_agents_are_under_the_agent_and_call_that_launched_them(machine, vendor):
    shapes = SHAPES[vendor]
    parents = {job: parent for shape in shapes for job, parent in shape.parents.items()}
    speakers = [job for job in parents if job != REVIEW_HOST]
    jobs = {"root": [shape.step for shape in shapes], **dict.fromkeys(speakers, BRIEF)}
    with staged(machine, jobs | {job: steps for shape in shapes for job, steps in shape.jobs.items()}) as stage:
        stage.write({f"tasks/{job}.md": prompt(job) for job in speakers})
        for shape in shapes:
            stage.write(shape.files)
        stage.start(vendor, "root")
        stage.until_finished(*speakers, "root")
        stage.identify(*speakers, "root")
        if REVIEW_HOST in parents:
            stage.ids[REVIEW_HOST] = machine.sessions()[stage.ids[REVIEW]]["parent"]
        stage.comes_to("parent", {"root": None, **parents})
        assert [job for job, call in stage.read("spawn_call", set(parents) - {REVIEW}).items() if not call] == []


def stay_roots(stage, jobs):
    stage.identify(*jobs)
    stage.stays("parent", dict.fromkeys(jobs))


@pytest.mark.parametrize("vendor", ["claude", "codex"])
def test_persons_own_agents_in_the_same_folder_have_no_parent(machine, vendor):
    with staged(machine, {"busy": [Shell("./audit.sh")], **dict.fromkeys(PEOPLES, BRIEF)}) as stage:
        stage.write({"audit.sh": script(silent("busy").command)})
        stage.start(vendor, "busy")
        stage.until_silent("busy")
        for job, program in PEOPLES.items():
            stage.start(program, job)
        stage.until_finished(*PEOPLES)
        stage.release("busy")
        stage.until_finished("busy")
        stay_roots(stage, ["busy", *PEOPLES])


@pytest.mark.parametrize(("vendor", "variable"), [("claude", "CLAUDE_CODE_SESSION_ID"), ("codex", "CODEX_THREAD_ID")])
def test_variable_from_a_tmux_server_that_an_agent_once_started_gives_no_parent(machine, vendor, variable):
    jobs = {"busy": [Shell("tmux new-session -d -s dev"), silent("busy")], **dict.fromkeys(PEOPLES, BRIEF)}
    with staged(machine, jobs) as stage:
        stage.start(vendor, "busy")
        stage.until_silent("busy")
        stay_roots(stage, ["busy"])
        assert stage.ids["busy"] in stage.run("tmux", "show-environment", "-g", variable)
        for job, program in PEOPLES.items():
            stage.run("tmux", "new-window", "-d", "-t", "dev:", *headless(program, prompt(job), stage.env))
        stage.until_finished(*PEOPLES)
        stage.release("busy")
        stage.until_finished("busy")
        stay_roots(stage, ["busy", *PEOPLES])


def test_id_that_is_only_printed_gives_no_parent(machine):
    logs = " ".join(f"../../{job}.log" for job in PEOPLES)
    with staged(machine, {"reader": [Shell(f"cat {logs}; sleep 3")], **{j: [silent(j)] for j in PEOPLES}}) as stage:
        stage.start("claude", "persons-claude", "--output-format", "stream-json", "--verbose")
        stage.start("codex", "persons-codex")
        stage.until_silent(*PEOPLES)
        stage.start("claude", "reader")
        stage.until_finished("reader")
        for job in PEOPLES:
            stage.release(job)
        stage.until_finished(*PEOPLES)
        stay_roots(stage, ["reader", *PEOPLES])
        printed = " ".join(machine.said(stage.ids["reader"]))
        assert all(stage.ids[job] in printed for job in PEOPLES)
