"""Read the files beside Kimi's transcripts: `state.json`, and the older program's `meta.json` and `kimi.json`."""

from hashlib import md5

from ...model.facts import Facts
from ...model.session import State
from ..fields import opening, seconds, table, tables, text, word
from ..records import Record
from . import layout
from .layout import Place

_ENDINGS: dict[str, State] = {"failed": "failed", "killed": "interrupted"}


def read(path: str, record: Record, facts: Facts) -> None:
    if not (place := layout.place_of(path)):
        _read_folder_list(record, facts)
    elif place.is_legacy:
        _read_legacy_child(place, record, facts)
    elif "agents" in record:
        _read_state(place, record, facts)
    else:
        _read_legacy_state(place, record, facts)


def _read_state(place: Place, state: Record, facts: Facts) -> None:
    traits, title = facts.traits(place.root), text(state.get("title"))
    if origin := word(state.get("forkedFrom")):
        traits.forked_from = layout.root_named(origin).name
        facts.origin(place.root, layout.root_named(origin))
    traits.title = None if title in ("New Session", f"Fork: {origin}") else opening(title)
    if folder := word(state.get("cwd")) or word(state.get("workDir")):
        facts.name_folder(layout.folder_key(place.folder), folder)
    for agent, fields in table(state.get("agents")).items():
        # The `parentAgentId` beside the labels says `main` even for a grandchild.
        if agent != layout.MAIN and (parent := word(table(table(fields).get("labels")).get("parentAgentId"))):
            facts.link(place.member(agent), place.member(parent), "sidecar", None, None)


def _read_legacy_state(place: Place, state: Record, facts: Facts) -> None:
    """Until a title has been generated or chosen, the field may hold a child's prompt."""
    traits, title = facts.traits(place.root), text(state.get("custom_title"))
    if state.get("title_generated"):
        traits.title, traits.foreign_start = opening(title), title.startswith(("Fork: ", "Undo: "))


def _read_legacy_child(place: Place, meta: Record, facts: Facts) -> None:
    traits = facts.traits(place.session)
    traits.agent, traits.title = word(meta.get("subagent_type")), word(meta.get("description"))
    traits.model = word(table(meta.get("launch_spec")).get("effective_model"))
    traits.outcome, traits.outcome_at = _ENDINGS.get(text(meta.get("status"))), seconds(meta.get("updated_at"))


def _read_folder_list(record: Record, facts: Facts) -> None:
    for folder in filter(None, (word(entry.get("path")) for entry in tables(record.get("work_dirs")))):
        facts.name_folder(layout.folder_key(md5(folder.encode(), usedforsecurity=False).hexdigest()), folder)
