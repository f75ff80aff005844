"""What a rollout's `session_meta` says about its thread."""

from ...model.facts import Facts, Header
from ...model.session import Ref
from ..fields import count, table, word
from ..records import Record


def is_subagent(payload: Record) -> bool:
    """`thread_source` is no test: it is a free label, which a user can set to "subagent"."""
    source = table(payload.get("source"))
    return "subagent" in source or ("internal" in source and word(payload.get("parent_thread_id")) is not None)


def read_header(payload: Record, header: Header, at: int | None, facts: Facts) -> str | None:
    """Report the header's facts, and return the parent that it names."""
    thread = header.session
    traits = facts.traits(thread)
    traits.branch, traits.release = word(table(payload.get("git")).get("branch")), word(payload.get("cli_version"))
    origin = word(payload.get("forked_from_id"))
    if header.verdict == "subagent" or not (origin or payload.get("history_base")):
        traits.state = "running"  # The file is made for its first turn; a fork's or a revert's can precede one.
    base = table(payload.get("history_base"))
    if not origin and (rollout := word(base.get("thread_id"))) and (end := count(base.get("end_byte_offset"))):
        traits.reverts_to, traits.reverts_at = rollout, end
    if origin:
        facts.origin(thread, Ref(origin))
    if header.verdict != "subagent":
        traits.forked_from = origin
        return None

    source = table(payload.get("source"))
    kind = source.get("subagent") or source.get("internal")
    spawn = payload | table(table(kind).get("thread_spawn"))
    parent = word(spawn.get("parent_thread_id")) or word(payload.get("parent_thread_id"))
    if parent:
        facts.link(thread, Ref(parent), "header", None, at)

    # `session_id` is the root of the family, except that a migration sets it to the thread's own id.
    root = word(payload.get("session_id"))
    traits.top_level = root if root and root != thread.name else parent if spawn.get("depth") == 1 else None

    path, nickname = word(spawn.get("agent_path")), word(spawn.get("agent_nickname"))
    traits.agent = word(spawn.get("agent_role")) or word(kind) or word(table(kind).get("other"))
    traits.wire_type = path.rpartition("/")[2] if path else nickname
    return parent
