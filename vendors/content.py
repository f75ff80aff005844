"""Turn the content of the three common model APIs into messages.

Each function takes the `key` of the whole content, and numbers its messages under that.
"""

from collections.abc import Iterator
from typing import Any, cast

from ..model.message import Kind, Message, Role
from .fields import as_text, table, tables, text, word
from .records import Record
from .tools import Tools, result

_MEDIA = ("inlineData", "fileData")


def blocks(content: Any) -> list[Record]:
    """Content as a list of blocks, whether it is given as one, as a single block or as bare text."""
    found: list[Record] = []
    for block in cast("list[Any]", content) if type(content) is list else [content]:
        if type(block) is dict:
            found.append(block)  # pyright: ignore[reportUnknownArgumentType]
        elif type(block) is str:
            found.append({"type": "text", "text": block})
    return found


def plain(content: Any) -> str:
    """The text of some content. A block that is no text stands as its type, such as `[image]`."""
    return content if type(content) is str else "\n".join(filter(None, map(_plain_block, blocks(content))))


def said(key: str, role: Role, words: str, kind: Kind = "text") -> list[Message]:
    """One message, or none if there are no words."""
    return [Message(key, role, kind, words)] if words else []


def anthropic(key: str, role: Role, content: Any, tools: Tools) -> list[Message]:
    """Blocks of the types `text`, `thinking`, `tool_use` and `tool_result`."""
    messages: list[Message] = []
    for index, block in enumerate(blocks(content)):
        own, kind = f"{key} {index}", text(block.get("type"))
        if kind.endswith("tool_use"):
            messages.append(tools.call(own, word(block.get("name")), word(block.get("id")), block.get("input", {})))
        elif kind.endswith("tool_result"):
            call, failed = word(block.get("tool_use_id")), block.get("is_error") is True
            messages.append(result(own, call, plain(block.get("content")), failed=failed))
        elif kind.endswith("thinking"):
            messages += said(own, "assistant", text(block.get("thinking")), "thinking")
        else:
            messages += said(own, role, _plain_block(block))
    return messages


def openai(key: str, message: Record, tools: Tools) -> list[Message]:
    """A Chat Completions message. That form cannot say that a call failed."""
    role, words = message.get("role"), plain(message.get("content"))
    if role == "tool":
        return [result(key, word(message.get("tool_call_id")), words)]
    if role != "assistant":
        return said(key, "user" if role == "user" else "system", words)
    thought = text(message.get("reasoning_content")) or text(message.get("reasoning"))
    messages = [*said(f"{key} thinking", "assistant", thought, "thinking"), *said(key, "assistant", words)]
    for index, call in enumerate(tables(message.get("tool_calls"))):
        function = table(call.get("function"))
        name, arguments = word(function.get("name")), function.get("arguments", {})
        messages.append(tools.call(f"{key} call {index}", name, word(call.get("id")), arguments))
    return messages


def gemini(key: str, role: Role, parts: Any, tools: Tools) -> Iterator[Message]:
    """Parts that hold `text`, a `functionCall` or a `functionResponse`."""
    for index, part in enumerate(blocks(parts)):
        own = f"{key} {index}"
        if call := table(part.get("functionCall")):
            yield tools.call(own, word(call.get("name")), word(call.get("id")), call.get("args", {}))
        elif answer := table(part.get("functionResponse")):
            failed = "error" in table(answer.get("response"))
            yield result(own, word(answer.get("id")), function_output(answer), failed=failed)
        elif part.get("thought"):
            yield from said(own, "assistant", text(part.get("text")), "thinking")
        else:
            yield from said(own, role, gemini_text([part]))


def gemini_text(parts: Any) -> str:
    """What the parts say aloud, which leaves out thoughts, calls and results."""
    spoken = (part for part in blocks(parts) if not part.get("thought"))
    return "".join(text(part.get("text")) or "[media]" * any(kind in part for kind in _MEDIA) for part in spoken)


def function_output(function_response: Record) -> str:
    response = table(function_response.get("response"))
    if texts := [response[key] for key in ("output", "error") if type(response.get(key)) is str]:
        return "\n".join(texts)
    return as_text(response) if response else ""


def _plain_block(block: Record) -> str:
    kind = word(block.get("type"))
    return text(block.get("text")) if "text" in block or kind in ("text", None) else f"[{kind.removeprefix('input_')}]"
