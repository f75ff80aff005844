"""How Hermes's sessions are related. `parent_session_id` can mean a spawner, an origin, or an earlier part."""

from collections.abc import Iterator

from ..fields import embedded, listed, seconds, table, tables, text, word
from ..records import Record
from ..stores import Store
from .messages import decoded, goals_in

_NO_PARENT = "__orphaned__"
_DEEPEST = 1000  # Only a loop in a damaged database gets that far.


def parts_of(store: Store, session: Record) -> list[Record]:
    """The rows of a conversation up to this one, oldest first. Compression can carry one on under a new id."""
    parts = [session]
    while len(parts) < _DEEPEST and (earlier := _row(store, parts[0]["parent_session_id"])):
        if not _continues(parts[0], earlier):
            break
        parts.insert(0, earlier)
    return parts


def lineage_of(store: Store, session: Record) -> Record:
    """The id that its `conversation` began under, whether that `is_child`, its `parent`, its `origin` and its `cwd`."""
    first = parts_of(store, session)[0]
    spawner = _spawner(first)
    return {
        "conversation": first["id"],
        "is_child": spawner is not None,
        "parent": None if spawner == _NO_PARENT else _conversation(store, spawner),
        "origin": _conversation(store, origin_of(store, first)),
        "cwd": _folder(store, session),
    }


def origin_of(store: Store, session: Record) -> str | None:
    """The row that a branch copied."""
    if marked := _mark(session, "_branched_from"):
        return marked
    above = None if _spawner(session) else _row(store, session["parent_session_id"])
    return above["id"] if above and above["end_reason"] == "branched" else None


def spawns(store: Store, session: Record) -> Iterator[Record]:
    """Each `child` with the `call` and `task` that started it. Only the goal, which is its first prompt, joins them."""
    below = store.select("sessions", "parent_session_id = ?", session["id"], order="started_at")
    children = [child for child in below if _spawner(child) and not _continues(child, session)]
    tasks = _tasks(store, session["id"]) if children else []
    for child in children:
        query = "SELECT content FROM messages WHERE session_id = ? AND role = 'user' ORDER BY id LIMIT 1"
        prompts = [text(decoded(row["content"])).strip() for row in store.query(query, child["id"])]
        fitting = [task for task in tasks if task["goal"] in prompts]
        # A goal may be given again, and the latest call before the child began is then its own.
        earlier = [task for task in fitting if task["timestamp"] <= child["started_at"]]
        if task := max(earlier, key=lambda task: task["timestamp"], default=next(iter(fitting), None)):
            tasks.remove(task)
            yield {"child": child["id"], "call": task["call"], "task": task["task"], "timestamp": task["timestamp"]}


def _tasks(store: Store, name: str) -> list[Record]:
    query = "SELECT tool_calls, timestamp FROM messages WHERE session_id = ? AND tool_calls LIKE ? ORDER BY id"
    tasks: dict[object, Record] = {}
    for row in store.query(query, name, "%delegate_task%"):
        for call in tables(listed(row["tool_calls"])):
            function, given = table(call.get("function")), word(call.get("id"))
            goals = goals_in(embedded(function.get("arguments"))) if function.get("name") == "delegate_task" else []
            for index, goal in enumerate(goals):  # A compaction's copy of a call is no new task.
                task = {"call": given, "task": index, "goal": goal, "timestamp": row["timestamp"]}
                tasks.setdefault((given, index, goal), task)
    return list(tasks.values())


def _continues(session: Record, earlier: Record) -> bool:
    """Whether the session is the next part of the earlier one. A child or a branch of that one is not."""
    marks = _mark(session, "_delegate_from"), _mark(session, "_branched_from")
    began_after = (seconds(session["started_at"]) or 0) >= (seconds(earlier["ended_at"]) or 0)
    return earlier["end_reason"] == "compression" and earlier["id"] not in marks and began_after


def _spawner(session: Record) -> str | None:
    if session["source"] == "subagent":
        return _mark(session, "_delegate_from") or word(session["parent_session_id"]) or _NO_PARENT
    return _mark(session, "_delegate_from")


def _conversation(store: Store, name: str | None) -> str | None:
    return parts_of(store, row)[0]["id"] if (row := _row(store, name)) else name


def _folder(store: Store, session: Record | None) -> str | None:
    """The working folder of the session or its nearest ancestor that has one, since a child's row names none."""
    for _ in range(_DEEPEST):
        if session is None or session.get("cwd"):
            break
        session = _row(store, session["parent_session_id"])
    return word(session.get("cwd")) if session else None


def _mark(session: Record, name: str) -> str | None:
    return word(table(embedded(session["model_config"])).get(name))


def _row(store: Store, name: object) -> Record | None:
    return next(store.select("sessions", "id = ?", name), None) if name else None
