"""Say a 2.x message as 1.x would have. What 2.x does not record is left out."""

from typing import Any

from ..fields import table, tables, text
from ..records import Record


def translated(kind: str, data: Record) -> tuple[Record, list[Record]]:
    """Its `info` and its `parts`, without ids."""
    if kind == "assistant":
        return _reply(data), [part for item in tables(data.get("content")) if (part := _part(item))]
    if kind == "shell":
        return _reply(data), [_shell(data)] if data else []
    if kind == "compaction":
        done = data.get("status") == "completed"
        parts = [{"type": "text", "text": text(data.get("summary"))}] if done else []
        return _reply(data) | {"summary": True}, parts
    info = _present(role="user", time=data.get("time"), metadata=data.get("metadata"))
    said = [{"type": "text", "text": data["text"]}] if text(data.get("text")) else []
    if kind != "user":
        return info, [part | {"synthetic": True} for part in said]
    agents = [_present(type="agent", name=agent.get("name")) for agent in tables(data.get("agents"))]
    return info, [*said, *map(_file, tables(data.get("files"))), *agents]


def _reply(data: Record) -> Record:
    model = table(data.get("model"))
    return _present(
        role="assistant",
        time=data.get("time"),
        mode=data.get("agent"),
        agent=data.get("agent"),
        modelID=model.get("id"),
        providerID=model.get("providerID"),
        variant=model.get("variant"),
        cost=data.get("cost"),
        tokens=data.get("tokens"),
        finish=data.get("finish"),
        error=_error(table(data["error"])) if data.get("error") else None,
    )


def _error(error: Record) -> Record:
    return {"name": "MessageAbortedError" if error.get("type") == "aborted" else "UnknownError", "data": error}


def _part(item: Record) -> Record | None:
    kind, time = item.get("type"), _span(item) or None
    if kind in ("text", "reasoning"):
        return _present(type=kind, text=text(item.get("text")), time=time, metadata=item.get("native"))
    if kind != "tool":
        return None
    state = _state(table(item.get("state"))) | _present(time=time)
    return _present(type=kind, callID=item.get("id"), tool=item.get("name"), state=state, metadata=item.get("native"))


def _state(state: Record) -> Record:
    status, content = state.get("status"), tables(state.get("content"))
    if status == "streaming":
        return {"status": "pending", "input": {}, "raw": text(state.get("input"))}
    metadata = table(state.get("metadata"))
    common = {"status": status, "input": state.get("input", {}), "metadata": metadata}
    output = "\n".join(text(piece.get("text")) for piece in content if piece.get("type") == "text")
    if status == "error":
        error = text(table(state.get("error")).get("message")) or text(state.get("error"))
        return common | {"error": error, "metadata": metadata | _present(output=output or None)}
    if status == "completed":
        files = [_file(piece) for piece in content if piece.get("type") == "file"]
        return common | _present(output=output, title="", attachments=files or None)
    return common


def _shell(data: Record) -> Record:
    """A command that the user ran, which 1.x stores as a call that no model made."""
    state = {"status": "running", "input": {"command": data.get("command")}, "time": _span(data)}
    if data.get("status") != "running":
        output, metadata = text(table(data.get("output")).get("output")), _present(exit=data.get("exit"))
        state |= {"status": "completed", "output": output, "title": "", "metadata": metadata}
    return {"type": "tool", "callID": data.get("shellID"), "tool": "bash", "state": state}


def _file(file: Record) -> Record:
    mime, inline = text(file.get("mime")), text(file.get("data"))
    url = f"data:{mime};base64,{inline}" if inline else file.get("uri") or table(file.get("source")).get("uri")
    return _present(type="file", mime=mime, filename=file.get("name"), url=url)


def _span(holder: Record) -> Record:
    time = table(holder.get("time"))
    return _present(start=time.get("created"), end=time.get("completed"))


def _present(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value is not None}
