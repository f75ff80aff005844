"""A conversation reads alike in `show` and in the exports."""

import html
import json
import random
import re
import string

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from harness import eventually
from kintail.archive import Archive
from kintail.cli.main import kintail
from kintail.cli.reading.conversation_text import Printer
from kintail.model.message import Action, Edit, Message
from kintail.redaction.redactor import Redactor
from kintail.views.conversation.blocks import blocks_of
from kintail.views.conversation.outline import Outline
from kintail.views.replies import Page, Replies
from kintail.views.sanitizer import Sanitizer
from kintail.views.text import abridged
from transcripts import DAY, ClaudeSession, CodexThread, lineage

every_form = pytest.mark.parametrize("form", ["show", "md", "html"])


def shown(session, form, *options):
    """The text that a reader sees."""
    words = ["show", session.id] if form == "show" else ["export", session.id, "--format", form]
    done = CliRunner().invoke(kintail, [*words, *options], catch_exceptions=False)
    return html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", done.stdout)) if form == "html" else done.stdout


def noise(length, seed):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


def refuse(session, call, output):
    session.put(
        "user", message={"content": [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": True}]}
    )


@every_form
@pytest.mark.both_engines
def test_each_result_stands_with_its_own_call(machine, home, form):
    session = ClaudeSession(home).ask()
    first, second, third, _ = (session.shell(f"ask{n}") for n in range(1, 5))
    refuse(session.result(third, "got3").result(first, "got1"), second, "got2")
    session.result("unknown", "got5")
    machine.capture()
    said = re.findall(r"ask\d|got\d|failed|no result", shown(session, form))
    assert [word for word in dict.fromkeys(said) if word[:3] in ("ask", "got")] == [
        *("ask1", "got1", "ask2", "got2", "ask3", "got3", "ask4", "got5")
    ]
    assert said.index("got1") < said.index("failed") < said.index("got2") < said.index("no result")


@every_form
def test_commands_edits_and_typed_text_are_shown_as_they_are(machine, home, form):
    typed, lines = "Fix __init__.py, where 2*3*4\n    is wrong", [f"line {n}" for n in range(2000)]
    session = ClaudeSession(home).ask(typed)
    session.result(session.shell("rm -rf build && git push --force", description="Tidy up"), "ok")
    old, new = "\n".join([*lines, "before"]), "\n".join([*lines, "after"])
    session.result(session.use("Edit", file_path="/work/app/a.py", old_string=old, new_string=new), "ok")
    machine.capture()
    text = shown(session, form).replace("\n  ", "\n" if form == "show" else "\n  ")
    assert typed in text
    assert text.index("rm -rf build && git push --force") < text.index("Tidy up")
    assert "\n line 1999\n-before\n+after\n" in text
    assert "old_string" not in text


def test_program_is_shown_whole_beside_the_command_that_it_runs():
    call = Message("k", "assistant", "tool_call", "run('ls'); erase()", action=Action(command="ls"))
    assert [block.text for block in blocks_of(call, None)] == ["ls", "run('ls'); erase()"]


def run_cell(thread, code, *commands, output="Script completed"):
    call = thread.fresh_id()
    thread.item("custom_tool_call", name="exec", call_id=call, input=code)
    for command in commands:
        step = {"type": "CommandExecution", "command": ["sh", "-c", command], "aggregated_output": "fine"}
        thread.event("item_completed", item=step | {"id": f"exec-{thread.fresh_id()}"})
    thread.item("custom_tool_call_output", call_id=call, output=output)


@every_form
@pytest.mark.both_engines
def test_cell_has_a_row_only_if_its_steps_leave_something_unsaid(machine, home, form):
    thread = CodexThread(home).ask()
    run_cell(thread, 'text(await tools.exec_command({cmd: "make one"}))', "make one")
    run_cell(thread, 'await tools.exec_command({cmd: "make two"}); await tools.erase_all()', "make two")
    run_cell(thread, 'await tools.exec_command({cmd: "slow"}); await tools.exec_command({cmd: "ls"})', "ls")
    patch = '*** Begin Patch\n*** Update File: a.py\n@@\n-say("old")\n+say("new")\n*** End Patch'
    run_cell(thread, f"text(await tools.apply_patch({json.dumps(patch)}))", output="Script failed\nNo such lines")
    machine.capture()
    text = shown(thread, form).replace("\n  ", "\n")
    assert (text.count("Script completed"), text.count("fine")) == (2, 3)
    assert [part for part in ("make one", "erase_all", "slow", '-say("old")\n+say("new")') if part not in text] == []
    assert "Begin Patch" not in text


def test_links_to_a_cell_lead_to_its_first_step(machine, home):
    thread = CodexThread(home).ask()
    run_cell(thread, 'text(await tools.exec_command({cmd: "make"}))', "make", output="Script completed\nzebra")
    machine.capture()
    with Archive() as archive:
        outline = Outline(archive, archive.listing.starting_with(thread.id)[0].id)
        assert [outline.numbers[row] for row in outline.rows(words=["zebra"])] == [3]
    page = CliRunner().invoke(kintail, ["export", thread.id, "--format", "html"]).stdout
    assert sorted(re.findall(r' id="[^"]*(?<=[m-])(\d)"', page)) == list("12345")


@every_form
def test_card_says_why_a_child_failed_and_what_another_answered(machine, home, form):
    root = CodexThread(home).ask()
    failed = CodexThread(home, root).ask().event("task_complete", error={"message": "Quota exceeded"})
    CodexThread(home, root).ask().work("not the answer").answer("All is well")
    machine.capture()
    assert re.findall("Quota exceeded|All is well|not the answer", shown(root, form)) == [
        "Quota exceeded",
        "All is well",
    ]
    assert "Quota exceeded" in shown(failed, form)


@every_form
def test_child_with_no_transcript_has_what_its_parent_recorded(machine, home, form):
    root = ClaudeSession(home).ask("Begin")
    call = root.use("Agent", description="Count the stock", prompt="Count every shelf", subagent_type="counter")
    root.result(call, "There are 41", agentId="a0123456789abcdef", status="completed").answer()
    machine.capture()
    card = shown(root, form).partition("There are 41")[2]
    assert [
        word for word in ("counter", "Count the stock", "Count every shelf", "There are 41") if word not in card
    ] == []
    if form == "show":
        recorded = machine.json("show", "a0123456789abcdef")["recorded_by_parent"]
        assert recorded == {"task": "Count every shelf", "answer": "There are 41"}


def test_later_report_of_a_missing_child_wins_over_the_receipt(machine, home):
    root = CodexThread(home, legacy=True).ask()
    child = CodexThread(home, root, legacy=True)
    child.path.unlink()
    root.item("function_call", name="wait", call_id="w", arguments="{}")
    root.result("w", json.dumps({"status": {child.id: {"completed": "Found it"}}})).work(f"{child.id}.log").answer()
    machine.capture()
    assert "Found it" in shown(child, "show")


@every_form
def test_undone_messages_and_new_days_are_marked(machine, home, form):
    thread = CodexThread(home, age=3 * DAY).ask("kept").answer("first").ask("regretted").answer("second")
    thread.age = DAY
    thread.event("thread_rolled_back", num_turns=1).ask("instead")
    machine.capture()
    marks = re.findall(
        r"undone|regretted|second|instead|day, \w+ \d\d, \d{4}", shown(thread, form).partition("first")[2]
    )
    assert [mark[:9] if mark[0] != "d" else "day" for mark in marks] == [
        *("undone", "regretted", "undone", "second", "day", "instead")
    ]
    assert [hit["undone"] for hit in machine.json("search", "regretted")] == [True]


def test_last_is_the_answer_that_stands_or_an_error_with_the_reason(machine, home):
    thread = CodexThread(home).turn("The __answer__").turn("Taken back").event("thread_rolled_back", num_turns=1)
    failed = CodexThread(home).turn("Earlier").ask().event("task_complete", error={"message": "Quota exceeded"})
    machine.capture()
    assert shown(thread, "show", "--last") == "The __answer__\n"
    assert [m["text"] for m in json.loads(shown(thread, "show", "--last", "--json"))["messages"]] == ["The __answer__"]
    assert "failed (Quota exceeded)" in machine.error("show", failed.id, "--last")


def test_harness_text_is_folded_on_a_terminal_and_left_out_of_markdown(machine, home):
    thread = CodexThread(home).message("developer", "Rules. " * 100 + "Obey.").ask()
    thread.work("\n".join(f"out{n}" for n in range(100))).answer("word " * 100)
    machine.capture()
    assert ["Obey." in shown(thread, *form) for form in (["md"], ["md", "--harness"], ["show"])] == [False, True, True]
    text = re.sub(r"\x1b\[[0-9;]*m", "", machine.on_terminal("show", thread.id, columns=80))
    assert [word in text for word in ("Obey.", "out0", "out50", "out99")] == [False, True, False, True]
    assert max(map(len, text.splitlines())) <= 80


def test_followed_result_names_its_call_and_a_child_is_printed_as_it_ends(machine, home):
    session, output = ClaudeSession(home, age=0).ask(), machine.folder / "show"
    slow, child = session.shell("slow job"), ClaudeSession(home, session).ask()
    machine.capture()
    with machine.running("show", session.id, "--follow", output=output):
        eventually(lambda: "└─" in output.read_text())
        session.result(slow, "at last")
        child.answer("Child done")
        machine.capture()
        eventually(lambda: "at last" in output.read_text() and "Child done" in output.read_text())
    assert re.search(r"Bash result.*\n  slow job\n  │ at last", output.read_text())
    assert output.read_text().count("$ slow job") == 1


def test_follower_is_told_when_what_was_printed_is_undone(machine, home):
    thread = CodexThread(home).ask("regretted").answer()
    machine.capture()
    with Archive() as archive:
        printer = Printer(archive, archive.listing.starting_with(thread.id)[0].id, fold=False)
        assert "  regretted" in map(str, printer.news())
        thread.event("thread_rolled_back", num_turns=1)
        machine.capture()
        assert [list(map(str, printer.news())) for _ in range(2)] == [["", "undone: 2 messages above"], []]


def test_errors_include_the_call_whose_child_failed(machine, home):
    root = CodexThread(home).ask()
    CodexThread(home, root).turn()
    CodexThread(home, root).ask().event("task_complete", error={"message": "Quota exceeded"})
    machine.capture()
    with Archive() as archive:
        outline = Outline(archive, archive.listing.starting_with(root.id)[0].id)
        assert [outline.numbers[row] for row in outline.rows("errors")] == [3]


def test_flags_leave_a_title_its_room_in_80_columns(machine, home):
    origin, *_ = lineage(CodexThread, home)
    CodexThread(home, origin=origin).ask("Recount every shelf").work().event("turn_aborted")
    machine.capture()
    lines = re.sub(r"\x1b\[[0-9;]*m", "", machine.on_terminal("tree", columns=80)).splitlines()
    assert max(map(len, lines)) <= 80
    assert any(re.search(r"\[fork\] [\w ]{11}.*unpriced", line) for line in lines)


@pytest.mark.parametrize("form", ["md", "html", "json", "raw"])
def test_family_whose_root_has_no_transcript_is_exported(machine, home, form):
    root = CodexThread(home).ask()
    CodexThread(home, root).turn("Orphaned")
    root.path.unlink()
    machine.capture()
    assert "Orphaned" in shown(root, form, "--tree")


def test_no_secret_leaves_through_a_command_a_path_or_a_diff(machine, home):
    tokens, bodies = [f"ghp_{noise(36, n)}" for n in range(4)], [noise(64, n) for n in range(10, 16)]
    old, new, patched = (
        "\n".join([f"-----BEGIN {'PRIVATE'} KEY-----", *bodies[n : n + 2], "-----END PRIVATE KEY-----"])
        for n in (0, 2, 4)
    )
    root = ClaudeSession(home).ask()
    root.result(root.shell(f"{'x' * 145} {tokens[0]}"), "ok")
    root.result(root.use("Edit", file_path=f"/{tokens[1]}", old_string=tokens[2], new_string=tokens[3]), "ok")
    root.result(root.use("Edit", file_path="/key", old_string=old, new_string=new), "ok")
    before, after = (f"password: >\n  {token[4:]}" for token in tokens[2:])
    root.result(root.use("Edit", file_path="/env", old_string=before, new_string=after), "ok")
    patch = "*** Begin Patch\n*** Add File: /key\n+" + patched.replace("\n", "\n+") + "\n*** End Patch"
    thread = CodexThread(home).ask().item("custom_tool_call", name="apply_patch", call_id="c", input=patch)
    thread.item("custom_tool_call_output", call_id="c", output="Success.")
    machine.capture()
    for writer in (root, thread):
        texts = [shown(writer, "md"), shown(writer, "html")]
        with Archive() as archive:
            (session,), page = archive.listing.starting_with(writer.id), Page(0, 100)
            replies = Replies(archive, Sanitizer(Redactor()))
            texts += map(
                str, (replies.messages(session, page, 0, True), replies.changes(session, page, tree=True, patch=True))
            )
        assert all("REDACTED" in text for text in texts)
        assert [secret for secret in (*tokens, *bodies) for text in texts if secret[4:14] in text] == []


def test_what_only_the_arguments_show_to_be_secret_is_hidden_in_the_action_too():
    secret = noise(20, 1)
    action = Action("edit", edits=(Edit("/a", "kept", f"kept\n{secret}"),))
    call = Message("k", "assistant", "tool_call", json.dumps({"password": secret}), action=action)
    assert Sanitizer(Redactor()).message(call).action.edits == (Edit("/a", "kept", "kept\n[REDACTED]"),)


@given(st.lists(st.integers(0, 400), max_size=60), st.integers(0, 60), st.sampled_from([None, 6]))
def test_abridged_text_keeps_its_start_its_end_and_the_match_and_counts_the_rest(lengths, place, lines):
    pieces = ["x" * length for length in lengths]
    text = "\n".join(["S", *pieces[:place], "needle", *pieces[place:], "E"])
    short = abridged(text, 500, lines, re.compile("needle"))
    gap = re.compile(r"\n\[… ([\d,]+) characters left out …\]\n…?")
    assert (short[0], short[-1], short.count("needle")) == ("S", "E", 1)
    assert len(gap.sub("", short)) + sum(int(n.replace(",", "")) for n in gap.findall(short)) == len(text)
    assert len(short) < 2000
