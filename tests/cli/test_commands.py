import json
import re

import pytest

from transcripts import ClaudeSession, CodexThread, lineage

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m\r\u202e [bold red]loud[/] :smile:"


@pytest.mark.both_engines
def test_tree_draws_one_line_per_agent_with_ids_that_can_be_pasted_back(machine, home):
    root, child, grandchild = lineage(CodexThread, home)
    sibling = CodexThread(home, root).ask("Second task").event("turn_aborted")
    assert machine.json("import")["new_subagents"] == 3
    lines = machine.out("tree").splitlines()[1:]
    drawn = [re.match(r"(\W*)(\S+) +(\S+) +(.+?)  +(\w+) +\d+s", line).groups() for line in lines]
    assert [(guide, *rest) for guide, _, *rest in drawn] == [
        ("", "codex", "Tidy the app.", "completed"),
        ("├─ ", "scout", "Tidy the app.", "completed"),
        ("│  └─ ", "scout", "Tidy the app.", "completed"),
        ("└─ ", "scout", "Second task", "interrupted"),
    ]
    assert lines[2].endswith(f" {grandchild.spent[1]} out")
    pasted = [machine.json("show", short)["session"]["id"] for _, short, *_ in drawn]
    assert pasted == [root.id, child.id, grandchild.id, sibling.id]
    assert [member["id"] for member in machine.json("tree", child.id)] == [root.id, child.id, grandchild.id]


@pytest.mark.both_engines
def test_filters_choose_the_same_sessions_for_list_and_search(machine, home):
    root, child, grandchild = lineage(CodexThread, home)
    live = ClaudeSession(home, age=0, cwd="/work/app-two/web").ask()
    machine.capture()
    for words, wanted in (
        (["--parent", root.id], [child]),
        (["--roots"], [root, live]),
        (["--vendor", "claude"], [live]),
        (["--project", "/work/app"], [root, child, grandchild]),
        (["--project", "app-two"], [live]),
        (["--since", "2h"], [live]),
        (["--state", "running"], [live]),
    ):
        ids = {session.id for session in wanted}
        assert {session["id"] for session in machine.json("list", *words)} == ids
        assert {hit["session"] for hit in machine.json("search", "tidy", *words)} == ids
    assert [session["id"] for session in machine.json("list", "--limit", "1")] == [live.id]


def test_terminal_gets_the_newest_twenty_families_and_a_pipe_gets_all(machine, home):
    for _ in range(22):
        CodexThread(home).turn()
    machine.capture()
    for command in ("tree", "list"):
        assert (machine.on_terminal(command).count("completed"), machine.out(command).count("completed")) == (20, 22)


@pytest.mark.parametrize("word", ["a.py", "foo-bar", 'say "hi', "NOT", "col:umn", "(x*", "résumé", "東京"])
def test_search_words_are_text(machine, home, word):
    session = ClaudeSession(home).ask("Nothing of py, bar or foo.").answer(f"{'padding ' * 50}到 {word} here")
    session.answer("明日は東京都へ" if word == "東京" else "unrelated")
    machine.capture()
    hits = machine.json("search", word)
    assert len(hits) == (2 if word == "東京" else 1)
    assert all(hit["session"] == session.id and word in hit["snippet"] for hit in hits)


def test_transcript_text_is_inert_on_a_terminal(machine, home):
    session = ClaudeSession(home, cwd=f"/{HOSTILE}").ask(HOSTILE).append(HOSTILE.encode() + b"\n").answer(HOSTILE)
    machine.capture()
    for words in (["tree"], ["list"], ["show", session.id], ["why", session.id], ["search", "loud"]):
        for form in ([], ["--json"]):
            shown = re.sub(r"\x1b\[[0-9;]*m", "", machine.on_terminal(*words, *form)).replace("\r\n", "\n")
            assert not re.search("[\x1b\x07\x9b\r\u202e]", shown)
    assert "[bold red]loud[/] :smile:" in machine.on_terminal("show", session.id)
    assert "\x1b" not in machine.on_terminal("export", session.id, "--format", "raw")
    assert machine.json("show", session.id)["messages"][0]["text"] == HOSTILE


@pytest.mark.both_engines
def test_export_writes_the_bytes_or_one_document(machine, home):
    root, child, grandchild = lineage(ClaudeSession, home)
    machine.capture()
    raw = machine.run("export", child.id, "--format", "raw", "--tree").stdout
    assert raw == child.path.read_bytes() + grandchild.path.read_bytes()
    document = json.loads(machine.out("export", root.id, "--format", "json", "--tree"))
    assert [below["session"]["id"] for below in document["descendants"]] == [child.id, grandchild.id]
    assert document["messages"] == machine.json("show", root.id)["messages"]


def test_empty_archive_and_unknown_ids_say_what_to_do(machine, home):
    for command in (["list"], ["tree"], ["search", "x"]):
        assert "kintail import" in machine.run(*command).stderr.decode()
        assert machine.json(*command) == []
    assert "kintail import" in machine.error("show", "abc")
    root, child, _ = lineage(CodexThread, home)
    root.path.unlink()
    machine.capture()
    assert "kintail list" in machine.error("why", "nonsense")
    assert "several sessions" in machine.error("show", child.id[:4])
    assert "no transcript" in machine.error("show", root.id)
    assert "does not exist" in machine.error("import", home / "absent")
    assert "no agent's files" in machine.error("import", home / ".local")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[roots", "line 1|end of document"),
        ("[uplaod]", "unknown key 'uplaod'"),
        ("[roots]\nemacs = ['/a']", "known: .*claude, .*codex"),
        ("[roots]\ncodex = ['relative']", "must start with"),
        ("[upload]\nclose_after_minutes = true", "number above 0"),
        ("[upload]\nredact = ['ok', '(?<=hush)']", "pattern 2"),
        ("[upload]".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_settings_get_one_line_with_the_file_and_the_cause(machine, content, cause):
    machine.configure(content)
    line = machine.error("list")
    assert "settings.toml" in line
    assert re.search(cause, line)


def test_settings_saved_on_windows_are_read(machine):
    thread = CodexThread(machine.folder / "extra").turn()
    machine.configure(f'\ufeff[roots]\r\ncodex = "{machine.folder}/extra/.codex/"\r\n')
    assert list(machine.capture()) == [thread.id]


@pytest.mark.both_engines
def test_search_finds_words_after_an_escaped_newline_or_a_colour(machine, home):
    session = ClaudeSession(home).ask()
    session.result(session.use("Write", content="import os\nfrobnicate()\n\tC:\\temp"), "\x1b[31mkaboom\x1b[0m")
    machine.capture()
    for word in ("frobnicate", "temp", "kaboom"):
        assert [word in hit["snippet"] for hit in machine.json("search", word)] == [True]


@pytest.mark.parametrize("command", ["tree", "list"])
def test_each_agent_fits_one_line_of_a_narrow_terminal(machine, home, command):
    root, *_ = lineage(CodexThread, home)
    CodexThread(home, root).ask("A long task, " * 9).work().event("turn_aborted")
    machine.capture()
    lines = re.sub(r"\x1b\[[0-9;]*m", "", machine.on_terminal(command, columns=80)).splitlines()
    assert max(map(len, lines)) == 80
    assert any("A long task" in line and "interrupted" in line for line in lines)
