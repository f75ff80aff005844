import json
import os
import random
import string
from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from harness import COMMAND, eventually
from transcripts import ClaudeSession, CodexThread, lineage


class Agent:
    """The SDK's client, for tests that are not async."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def text(self, tool, /, meta=None, failing=False, **arguments):
        result = self.portal.call(partial(self.client.call_tool, tool, arguments, meta=meta))
        (block,) = result.content
        assert result.is_error == failing, block.text
        return block.text

    def ask(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def error(self, tool, /, **arguments):
        return self.text(tool, failing=True, **arguments)

    def all(self, tool, key, /, **arguments):
        found, offset = [], 0
        while offset is not None:
            text = self.text(tool, offset=offset, **arguments)
            assert len(text.encode()) < 20_000
            found, offset = found + json.loads(text)[key], json.loads(text)["next_offset"]
        return found

    def whoami(self, **options):
        return self.ask("who_spawned", **options)["chain"][0]["id"]


@pytest.fixture
def connect(machine):
    @contextmanager
    def connected(**variables):
        command = StdioServerParameters(command=COMMAND, args=["mcp"], env=dict(os.environ) | variables)
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(command)) as client:
            yield Agent(portal, client)

    return connected


def test_orchestrator_that_knows_only_its_own_id_finds_all_its_children_and_reads_one(connect, home):
    lead = CodexThread(home, age=0).ask()
    done = [CodexThread(home, lead).turn(f"Answer {number}. " + "Detail. " * 300) for number in range(25)]
    stopped = CodexThread(home, lead).ask().work("half way").event("turn_aborted")
    lost = CodexThread(home, lead)
    lost.path.unlink()
    CodexThread(home, done[0].ask()).turn()
    done[0].answer("Answer 0. " + "Detail. " * 300)
    with connect() as agent:
        tools = agent.portal.call(agent.client.list_tools).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
            (
                "list_children",
                "who_spawned",
                "wait_for_session",
                "read_session",
                "search_sessions",
                "list_sessions",
                "sum_usage",
                "list_changes",
                "blame_file",
            ),
            True,
        )
        children = agent.all("list_children", "children", session_id=lead.id, limit=1000)
        assert [child["id"] for child in children] == [child.id for child in (*done, stopped, lost)]
        first, *_, interrupted, missing = children
        assert (first["state"], first["children"], first["last_answer"]["text"][:9]) == ("completed", 1, "Answer 0.")
        assert (interrupted["state"], interrupted["last_work"][-1]["text"]) == ("interrupted", "half way")
        assert missing["missing"]
        index = first["last_answer"]["index"]
        (answer,) = agent.ask("read_session", session_id=first["id"], offset=index, limit=1)["messages"]
        assert answer["text"] == "Answer 0. " + "Detail. " * 300
        late = CodexThread(home, lead).ask()
        assert late.id in [child["id"] for child in agent.all("list_children", "children", session_id=lead.id)]


def test_wait_is_bounded_and_holds_up_no_other_tool(connect, home):
    worker = CodexThread(home, age=0).ask()
    with connect() as agent:
        reply = agent.ask("wait_for_session", session_id=worker.id, timeout_seconds=0)
        assert (reply["timed_out"], reply["pending"][0]["id"]) == (True, worker.id)
        given = {"session_id": worker.id, "timeout_seconds": 100}
        waiting = agent.portal.start_task_soon(agent.client.call_tool, "wait_for_session", given)
        assert [agent.whoami(session_id=worker.id) for _ in range(3)] == [worker.id] * 3
        assert not waiting.done()
        worker.answer("Three carts.")
        reply = json.loads(waiting.result(100).content[0].text)
        assert (reply["timed_out"], reply["last_answer"]["text"]) == (False, "Three carts.")


def test_long_session_is_read_whole_in_small_pages(machine, connect, home):
    session = ClaudeSession(home).turn().fork(marked=False).ask("Go on")
    for number in range(30):
        session.work(f"output {number} " * 400)
    essay = "".join(f"長い答え {number}\n" for number in range(4000))
    session.answer(essay)
    with connect() as agent:
        read = agent.all("read_session", "messages", session_id=session.id)
        own = [index for index, message in enumerate(machine.messages(session.id)) if not message["inherited"]]
        assert [message["index"] for message in read] == own
        assert agent.ask("read_session", session_id=session.id, include_inherited=True)["messages"][0]["inherited"]
        text, start = "", 0
        while start is not None:
            reply = agent.ask("read_session", session_id=session.id, offset=-1, limit=1, from_character=start)
            text, start = text + reply["messages"][0]["text"], reply["messages"][0].get("next_character")
        assert text == essay


def test_tools_give_what_the_commands_give_while_the_daemon_runs(machine, connect, home):
    root, child, grandchild = lineage(ClaudeSession, home)
    lineage(CodexThread, home)
    with machine.daemon(), connect() as agent:
        eventually(lambda: len(machine.sessions()) == 6)
        listed = agent.all("list_sessions", "sessions", limit=2, vendor="claude", since="7d", project="")
        assert [s["id"] for s in listed] == [s["id"] for s in machine.json("list", "--vendor", "claude")]
        hits = agent.all("search_sessions", "hits", query="tidy app", limit=3)
        assert [hit["snippet"] for hit in hits] == [hit["snippet"] for hit in machine.json("search", "tidy", "app")]
        assert all("Tidy" in machine.messages(hit["session"])[hit["index"]]["text"] for hit in hits)
        options = {"tool": "bash", "kind": ["tool_call"], "prefix": True, "newest": True}
        narrowed = [hit["at"] for hit in agent.all("search_sessions", "hits", query="mak", **options)]
        times = [hit["at"] for hit in machine.json("search", "make", "--tool", "Bash")]
        assert narrowed == sorted(times, reverse=True) != []
        chain = agent.all("who_spawned", "chain", session_id=grandchild.id, limit=2)
        assert [hop["id"] for hop in chain] == [grandchild.id, child.id, root.id]
        assert (chain[0]["spawn_prompt"], chain[0]["evidence"][0]["parent"]) == ("Tidy the app.", child.id)
        assert "no session has the id" in agent.error("read_session", session_id="nonsense")
        spent = json.loads(
            agent.text("sum_usage", by=["vendor", "model"], vendor=["claude", "codex"], until="2999-01-01")
        )
        assert spent["total"]["input_tokens"] == machine.json("usage")["total"]["input_tokens"]
        assert (spent["rows"][0]["cost"], spent["by"]) == ("unpriced", ["vendor", "model"])
        assert "claude-test: it has no price" in spent["total"]["caveats"]
        assert "YYYY-MM-DD" in agent.error("list_sessions", since="lately")
        assert "codex" in agent.error("list_sessions", vendor="emacs")
        assert "letters and digits" in agent.error("search_sessions", query="**")


def test_row_of_a_project_or_a_user_gives_the_same_figure_as_a_filter(machine, connect, home):
    ClaudeSession(home, cwd="/home/ann/docs").turn()
    machine.capture("ann")
    for cwd in ("/work/shop", "/work/shop/web"):
        ClaudeSession(home, cwd=cwd).turn()
    with connect() as agent:
        for by, value in (("project", "/work/shop"), ("user", "ann")):
            (row,) = (row for row in json.loads(agent.text("sum_usage", by=by))["rows"] if row.get(by) == value)
            total = json.loads(agent.text("sum_usage", subfolders=False, **{by: value}))["total"]
            assert (total["sessions"], total["input_tokens"]) == (1, row["input_tokens"])


def test_replies_are_redacted_before_they_are_cut_and_follow_the_settings(machine, connect, home):
    secret = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
    root = ClaudeSession(home, cwd=f"/{secret}").ask(f"{secret} nightjar")
    child = ClaudeSession(home, root, sidecar=None).ask(secret).work(f"needle {'x' * 125} {secret}")
    child.work(f"{'x' * 1985} {secret}").answer(f"{'x' * 985} {secret}")
    with connect() as agent:
        replies = [
            agent.text("list_children", session_id=root.id),
            agent.text("who_spawned", session_id=child.id),
            agent.text("read_session", session_id=child.id),
            agent.text("read_session", session_id=child.id, from_character=4),
            agent.text("search_sessions", query="needle"),
            agent.text("list_sessions"),
            agent.text("sum_usage", by=["session", "project"]),
        ]
        assert [("REDACTED" in reply, secret[4:10] in reply) for reply in replies] == [(True, False)] * 7
        assert "nightjar" in replies[-1]
        machine.configure("[upload]\nredact = ['nightjar']")
        assert "nightjar" not in agent.text("list_sessions")
        machine.configure("[upload]\nredact = ['nightjar'")
        assert "settings.toml" in agent.error("list_sessions")


def test_thread_named_in_the_request_is_the_caller_whatever_the_environment_says(connect, home):
    root, child, grandchild = lineage(CodexThread, home)
    with connect(CODEX_THREAD_ID=root.id) as agent:
        assert [c["id"] for c in agent.ask("list_children", meta={"threadId": child.id})["children"]] == [grandchild.id]
        assert "has no transcript" in agent.error("list_children", meta={"threadId": "gone"})


def test_call_named_in_the_request_tells_twins_apart_even_after_a_clear(connect, home):
    before = ClaudeSession(home, age=0).turn()
    with connect(CLAUDE_CODE_SESSION_ID=before.id) as agent:
        root = ClaudeSession(home, age=0).ask()
        for twin, call in [(t, t.use("mcp__kintail__who_spawned")) for t in (root, ClaudeSession(home, root).ask())]:
            assert agent.whoami(meta={"claudecode/toolUseId": call}) == twin.id
        assert "not certain" in agent.error("who_spawned", meta={"claudecode/toolUseId": "unwritten"})


def test_with_nothing_in_the_request_only_a_lone_open_call_is_the_caller(connect, home):
    root = ClaudeSession(home, age=0).ask()
    one, other = ClaudeSession(home, root).ask(), ClaudeSession(home, root).ask()
    root.use("mcp__kintail__who_spawned", session_id="someone")
    other.result(other.use("mcp__kintail__who_spawned"), "earlier")
    one.use("mcp__archive__who_spawned")
    with connect() as agent:
        assert agent.whoami() == one.id
        other.use("mcp__kintail__who_spawned")
        error = agent.error("who_spawned")
        assert ["not certain" in error, *(s.id in error for s in (root, one, other))] == [True, False, True, True]


def test_environment_alone_is_believed_until_a_later_session_appears(connect, home):
    first = ClaudeSession(home, age=0).ask()
    with connect(CLAUDE_CODE_SESSION_ID=first.id) as agent:
        assert agent.whoami() == first.id
        later = ClaudeSession(home, age=0).ask()
        error = agent.error("who_spawned")
        assert all(part in error for part in ("not certain", first.id, later.id))


def test_damaged_child_fails_no_reply_about_the_others(connect, machine, home):
    lead = CodexThread(home).ask()
    damaged, sound = (CodexThread(home, lead).turn(answer) for answer in ("zebra", "zebra grazes"))
    machine.capture()
    machine.sql(f"DELETE FROM chunks WHERE source IN (SELECT id FROM sources WHERE path LIKE '%{damaged.id}%')")
    with connect() as agent:
        answers = {
            c["id"]: c["last_answer"]["text"] for c in agent.all("list_children", "children", session_id=lead.id)
        }
        assert (answers[sound.id], "is damaged" in answers[damaged.id]) == ("zebra grazes", True)
        assert "grazes" in agent.text("search_sessions", query="zebra")


def test_changes_and_blame_name_the_agent_and_give_away_neither_secrets_nor_the_file(connect, home):
    session, token = ClaudeSession(home, cwd=str(home)).ask(), "ghp_" + "a1B2" * 9
    content = f"first_setting = 1\nclient = connect('{token}')\n"
    call = session.use("Write", file_path="app.py", content=content)
    session.result(call, "ok")
    (home / "app.py").write_text(f"{content}typed_by_a_person()\n")
    with connect() as agent:
        (file,) = agent.ask("list_changes", session_id=session.id, patch=True)["files"]
        assert (file["added"], file["patch"].splitlines()[-1]) == (2, "+client = connect('[REDACTED]')")
        assert len(agent.ask("list_sessions", file=file["path"])["sessions"]) == 1
        (run,) = agent.ask("blame_file", path=file["path"])["runs"]
        assert [run[key] for key in ("first_line", "last_line", "session", "call")] == [1, 2, session.id, call]
        assert "connect" not in agent.text("blame_file", path=file["path"])


def test_children_at_work_say_what_they_do_and_whether_they_wait(connect, home):
    root = ClaudeSession(home, age=0).ask()
    building, middle = ClaudeSession(home, root).ask(), ClaudeSession(home, root).ask()
    secret = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters, k=36))
    building.shell(f"deploy {'x' * 70} {secret}")
    ClaudeSession(home, middle).ask().use("AskUserQuestion")
    middle.answer()
    with connect() as agent:
        first, second = agent.ask("list_children", session_id=root.id)["children"]
        (asking,) = agent.ask("list_children", session_id=middle.id)["children"]
    assert first["doing"].startswith("Bash: deploy")
    assert secret[:12] not in first["doing"]
    assert (second["state"], second["descendants"], asking["waiting_for"]) == ("completed", "waiting", "input needed")
