"""The conversation in a record.

A message is written again whenever it changes, and a result both in its call and in the next user message. The keys
make all of those one.
"""

import re
from collections.abc import Iterator

from ...model.message import Message
from ..content import blocks, function_output, gemini_text, said
from ..fields import as_text, fingerprint, moment, table, tables, text, word
from ..records import Record
from ..tools import Tools, result

SESSION_CONTEXT = "<session_context>"
ANSWER = "answer"
"""The key of a child's answer."""
SPAWNING_TOOLS = ("invoke_agent", "delegate_to_agent")

_SHELL = "run_shell_command"
_TOOLS = Tools(
    read=["read_file", "read_many_files"],
    edit=["write_file", "replace"],
    run=[_SHELL],
    search=["grep_search", "search_file_content", "glob", "list_directory"],
    fetch=["web_fetch", "google_web_search"],
    spawn=SPAWNING_TOOLS,
)

# Gemini CLI does not mark what it adds to a user's message, but gives each addition a part of its own.
_INJECTED = re.compile(
    r"\s*(?:<(?:session_context|hook_context|state_snapshot)>|System: |Please continue\.$"
    r"|This is the Gemini CLI\. We are setting up|Here is (?:a summary of changes in )?the user's editor context"
    r"|I ran the following shell command:|Background execution update:"
    r"|You have [^.\n]{1,80}\. You have one final chance to complete the task)"
)
_PASTED_FILES = "--- Content from referenced files ---"
_STEERING = re.compile(r"User (?:steering update|hints):\n<user_input>\n(.*)\n</user_input>", re.DOTALL)
# A command that fails is still a "success". Only the lines after its output tell.
_BAD_EXIT = re.compile(
    r"^(?:Exit Code: -?[1-9]\d*|Signal: [1-9S]\w*)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*"
    r"\s*(?:</untrusted_context>\s*)?(?:<hook_context>(?s:.*))?\Z",
    re.MULTILINE,
)
_CUT_SHORT = re.compile(r"(?:<untrusted_context>\s*)?Command was (?:automatically )?cancelled")
_LOST = "Response was lost or interrupted."  # Said of a call that did return, when a child runs out of turns.
_SHORTENED = ("<tool_output_masked>", "Output too large.")


def messages_in(record: Record) -> list[Message]:
    if "$patch" in record:
        return _patch(table(record["$patch"]))
    if "$set" not in record:
        return _message(record)
    if snapshot := tables(table(record["$set"]).get("messages")):
        return [m._replace(at=m.at or moment(entry.get("timestamp"))) for entry in snapshot for m in _message(entry)]
    summary = text(table(record["$set"]).get("summary"))
    return [Message(ANSWER, "assistant", "text", summary)] if summary else []


def identity(record: Record) -> str:
    return word(record.get("id")) or fingerprint(repr(record))


def text_key(name: str) -> str:
    """The key of the words in the record with this id."""
    return f"{name} text"


def output_of(call: Record) -> str | None:
    """The text of a call's result, or None while the call is open."""
    if call.get("result") is None:
        ended = call.get("status") in ("success", "error", "cancelled")
        return text(call.get("resultDisplay")) if ended else None
    responses = _responses(blocks(call["result"]))
    # A call that has been patched holds the results of its whole turn.
    own = [response for response in responses if response.get("id") == call.get("id")] or responses
    return "\n".join(map(function_output, own)) if own else gemini_text(call["result"])


def _message(record: Record) -> list[Message]:
    match record.get("type"):
        case "gemini":
            return list(_reply(record))
        case "user":
            return list(_input(record))
        case "info" | "warning" | "error":
            return said(text_key(identity(record)), "system", gemini_text(record.get("content")))
        case _:
            return []


def _reply(record: Record) -> Iterator[Message]:
    """A model's message. Its `functionCall` parts are left out, as they only repeat `toolCalls`."""
    name, content = identity(record), record.get("content")
    for index, thought in enumerate(tables(record.get("thoughts"))):
        words = "\n".join(filter(None, (text(thought.get("subject")), text(thought.get("description")))))
        yield from said(f"{name} thought {index}", "assistant", words, "thinking")
    # The program writes some messages in the model's name, and copies others back from the history that it sends.
    generated = type(content) is list and not record.get("model") and not record.get("tokens")
    yield from said(text_key(name), "system" if generated else "assistant", gemini_text(content))
    calls = [(word(call.get("id")) or f"{name} {n}", call) for n, call in enumerate(tables(record.get("toolCalls")))]
    for call_id, call in calls:
        yield _TOOLS.call(f"{name} call {call_id}", word(call.get("name")), call_id, call.get("args", {}))
    for call_id, call in calls:
        if (output := output_of(call)) is not None:
            at, status, arguments = moment(call.get("timestamp")), call.get("status"), table(call.get("args"))
            yield _result(call_id, call.get("name"), output, failed=status in ("error", "cancelled"))._replace(at=at)
            if call.get("name") == "complete_task" and status == "success":
                # An agent may define an output of its own in place of `result`.
                yield Message(ANSWER, "assistant", "text", text(arguments.get("result")) or as_text(arguments), at=at)


def _input(record: Record) -> Iterator[Message]:
    name, parts = identity(record), blocks(record.get("content"))
    for response in _responses(parts):
        call, output = word(response.get("id")), function_output(response)
        if output == _LOST:
            yield Message(f"{name} lost {call}", "system", "text", output)
        elif call and not output.startswith(_SHORTENED):  # Its call holds all that there was of it.
            yield _result(call, response.get("name"), output, failed="error" in table(response.get("response")))
    yield from _words(name, parts, gemini_text(record.get("displayContent")))


def _words(name: str, parts: list[Record], displayed: str = "") -> list[Message]:
    """What the user typed, and what the program added. `displayed` is the typed text, where the record has it."""
    typed, added, only_additions = list[str](), list[str](), bool(_responses(parts))
    for words in (gemini_text([part]) for part in parts):
        only_additions = only_additions or words.lstrip().startswith(_PASTED_FILES)
        if steering := _STEERING.match(words):  # Typed in mid-turn.
            typed.append(steering[1])
        else:
            (added if only_additions or _INJECTED.match(words) else typed).append(words)
    prompt, context = displayed or "".join(typed), "\n".join(filter(None, added))
    if not prompt:
        return said(text_key(name), "system", context)
    return [*said(text_key(name), "user", prompt), *said(f"{name} context", "system", context)]


def _patch(patch: Record) -> list[Message]:
    """A patch does not say whose text it changes, so the parser puts the roles right."""
    messages: list[Message] = []
    for update in tables(patch.get("updates")) or [patch]:
        messages += _words(identity(update), blocks(update.get("content")))
        for call in tables(update.get("toolCalls")):
            call_id, output = word(call.get("id")), output_of(call)
            if call_id and output is not None and output != _LOST and not output.startswith(_SHORTENED):
                messages.append(_result(call_id, call.get("name"), output, failed=False))
    return messages


def _result(call: str, tool: object, output: str, *, failed: bool) -> Message:
    exited_badly = tool == _SHELL and bool(_CUT_SHORT.match(output) or _BAD_EXIT.search(output[-2000:]))
    return result(f"result {call}", call, output, failed=failed or exited_badly)


def _responses(parts: list[Record]) -> list[Record]:
    return [table(part["functionResponse"]) for part in parts if "functionResponse" in part]
