import os

from kintail.discovery.roots import expand, usual, worth_watching
from kintail.vendors import PLUGINS
from transcripts import ClaudeSession, CodexThread

DESKTOP = "Library/Application Support/Claude/local-agent-mode-sessions/account/team"


def test_pattern_matches_only_folders_and_brackets_may_be_a_name(tmp_path):
    base = tmp_path / "backup [old]"
    for folder in ("a/.codex", ".b/.codex", "c"):
        (base / folder).mkdir(parents=True)
    (base / "c/.codex").touch()
    assert expand(base / "*/.codex") == [f"{base}/.b/.codex", f"{base}/a/.codex"]
    assert expand(base / "absent*/.codex") == []
    assert expand(tmp_path / "absent") == [f"{tmp_path}/absent"]


def test_pattern_in_the_settings_finds_folders_that_appear_later(machine, home):
    machine.configure('[roots]\ncodex = ["~/boxes/*/.codex"]')
    assert machine.capture() == {}
    threads = [CodexThread(home / "boxes" / box).turn() for box in ("a", "b")]
    assert machine.capture().keys() == {thread.id for thread in threads}


def test_only_the_newest_of_many_matches_are_watched(home):
    tasks = [home / DESKTOP / f"local_{number}/.claude" for number in range(40)]
    for number, task in enumerate(tasks):
        task.mkdir(parents=True)
        os.utime(task, (number, number))
    watched = {root.path for root in worth_watching(usual(PLUGINS["claude"], home, {}))}
    assert [str(folder) in watched for folder in (home / ".claude", tasks[0], tasks[-1])] == [True, False, True]


def test_status_names_only_a_few_of_many_matches(machine, home):
    for number in range(40):
        (home / DESKTOP / f"local_{number}/.claude").mkdir(parents=True)
    assert machine.out("status").count("local_") < machine.out("status", "--all").count("local_") == 40


def test_pattern_of_any_depth_is_refused(machine):
    machine.configure('[roots]\ncodex = ["~/**/.codex"]')
    assert "**" in machine.error("import")


def test_desktop_tasks_are_found_in_a_copied_home(machine):
    copy = machine.folder / "mac [1]"
    sessions = [ClaudeSession(copy / DESKTOP / task).turn() for task in ("local_1", "agent/local_ditto_2")]
    machine.run("import", str(copy))
    assert machine.sessions().keys() == {session.id for session in sessions}
