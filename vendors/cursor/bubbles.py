"""The IDE's rows as lines of a transcript."""

from collections.abc import Iterator

from ..fields import as_text, count, embedded, folder_in_uri, milliseconds, only, strings, table, text, word
from ..records import Record
from .ide import CALL_ENDINGS, UNFINISHED

_UNNAMED = "New Chat"


def chat_line(composer: Record) -> Record:
    child = table(composer.get("subagentInfo"))
    return {
        "type": "chat",
        "store": "ide",
        "id": composer["composerId"],
        "title": None if composer.get("name") == _UNNAMED else composer.get("name"),
        "model": composer.get("modelName"),
        "created_at": milliseconds(composer.get("createdAt")),
        "folder": composer.get("folder"),
        "branch": composer.get("createdOnBranch") or next(iter(composer["branches"]), None),
        "parent": word(child.get("parentComposerId")),
        "call": child.get("toolCallId"),
        "agent": child.get("subagentTypeName"),
        "children": strings(composer.get("subagentComposerIds")) + strings(composer.get("subComposerIds")),
    }


def message_line(key: str, bubble: Record, *, is_open: bool) -> Record:
    role = "assistant" if bubble.get("type") != 1 else "system" if bubble.get("isSimulatedMsg") else "user"
    message: Record = {"content": list(_blocks(role, bubble)), "model": bubble.get("modelName")}
    tokens = table(bubble.get("tokenCount"))
    usage = {"input_tokens": count(tokens.get("inputTokens")), "output_tokens": count(tokens.get("outputTokens"))}
    if any(usage.values()):  # Zero means unknown.
        message["usage"] = usage
    line = {"role": role, "id": key, "position": bubble["position"], "message": message, "open": is_open}
    folder = next(map(folder_in_uri, strings(bubble.get("workspaceUris"))), None)
    return line | {"timestamp": bubble.get("createdAt"), "folder": folder}


def turn_line(turn: Record, *, is_draft: bool) -> Record:
    """An aborted chat counts as stopped once it has been left so for an hour."""
    if is_draft or not ("error" in turn or turn.get("status") in (*UNFINISHED, "completed")):
        return {"type": "turn_open"}
    status = "error" if "error" in turn else "success" if turn["status"] == "completed" else "aborted"
    return {"type": "turn_ended", "status": status} | only(turn, ("error", "position"))


def _blocks(role: str, bubble: Record) -> Iterator[Record]:
    """The three kinds of block always keep their places, so that a message keeps its key while the bubble grows."""
    words = text(bubble.get("text"))
    if role != "assistant":
        yield {"type": "text", "text": f"<user_query>\n{words}\n</user_query>" if role == "user" else words}
        return
    yield {"type": "thinking", "thinking": text(bubble.get("thinking"))}
    yield {"type": "text", "text": words}
    if call := table(bubble.get("toolFormerData")):
        yield _call(call)
        if call.get("status") in CALL_ENDINGS:
            yield _result(call)


def _call(call: Record) -> Record:
    """`rawArgs` is what the model gave, and can be empty. `params` is what the IDE made of it."""
    raw = embedded(call.get("rawArgs"))
    given = raw or {key: value for key, value in table(embedded(call.get("params"))).items() if key != "parsingResult"}
    block = {"type": "tool_use", "id": call.get("toolCallId"), "name": call["name"], "input": given}
    diff = table(table(call.get("additionalData")).get("precomputedDiff"))
    return block | ({"diff": diff["lines"]} if diff.get("lines") else {})


def _result(call: Record) -> Record:
    outcome = table(embedded(call.get("result")))
    texts = (outcome[key] for key in ("output", "contents") if type(outcome.get(key)) is str)
    failed = (
        call["status"] != "completed"
        or call.get("userDecision") == "rejected"
        or table(call.get("additionalData")).get("status") in ("error", "cancelled")
        or any(outcome.get(key) for key in ("rejected", "exitCode", "exitCodeV2"))
    )
    output = next(texts, as_text(call.get("result"))) or as_text(call.get("error"))
    return {"type": "tool_result", "tool_use_id": call.get("toolCallId"), "content": output, "is_error": failed}
