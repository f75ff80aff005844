"""OpenClaw's credentials, deleted children, compressed entries and rewinds."""

import json
import secrets

import pytest

from kintail.model.compression import zstd
from remains import archived_bytes
from vendor_tables import Database, standing

ROOT, CHILD = "9a1428ee-d7b8-46d2-9d8d-cfd86de3d50e", "1462ab7f-5db8-4ed0-a91b-9ced77ad2940"
LATER = "2026-12-31T20:30:00Z"


@pytest.fixture
def claw(home):
    return Database(home, "openclaw/archived", ".openclaw/agents/main/agent/openclaw-agent.sqlite")


def test_credentials_in_the_database_are_not_archived(machine, claw):
    key = secrets.token_hex()
    claw.add("auth_profile_store", store_key="primary", store_json={"key": key}, updated_at=1)
    claw.run("UPDATE session_nodes SET entry_json = json_set(entry_json, '$.token', ?)", key)
    assert machine.capture().keys() == {ROOT, CHILD}
    assert key.encode() not in archived_bytes()


def test_deleted_child_with_only_its_file_is_unattributed_and_not_top_level(machine, claw):
    claw.run("DELETE FROM session_transcript_archives")
    assert machine.capture()[CHILD]["provenance"] == "unattributed"
    assert standing(machine, CHILD)[0] == "Check the cart. ROLE:a"


def test_compressed_entry_is_read_and_its_exit_code_is_a_failure(machine, claw):
    message = {"role": "toolResult", "toolCallId": "make", "content": "no rule", "details": {"exitCode": 2}}
    entry = json.dumps({"type": "message", "id": "new", "timestamp": LATER, "message": message}).encode()
    packed = "INSERT INTO transcript_events (session_id, seq, created_at, event_zstd) VALUES (?, 99, 1, ?)"
    claw.run("ALTER TABLE transcript_events RENAME TO checked_events")
    claw.run("CREATE TABLE transcript_events AS SELECT * FROM checked_events")
    claw.run(packed, ROOT, zstd.compress(entry))
    machine.capture()
    assert [(m["text"], m["failed"]) for m in machine.messages(ROOT)[-1:]] == [("no rule", True)]


def test_rewind_starts_a_session_whose_copies_are_no_work(machine, claw):
    stored = claw.run("SELECT event_json FROM transcript_events WHERE event_json IS NOT NULL ORDER BY seq")
    header, *copies = (json.loads(entry) for (entry,) in stored)
    prompt = next(entry for entry in copies if entry["type"] == "message")
    leaf = {"type": "leaf", "id": "leaf", "parentId": copies[-1]["id"], "targetId": prompt["id"], "timestamp": LATER}
    window = {"session_key": "agent:main:main", "previous_session_id": ROOT, "created_at": 1, "updated_at": 1}
    claw.add("session_windows", session_id="rewound", **window)
    own = prompt | {"id": "own", "parentId": "leaf", "timestamp": LATER}
    for seq, entry in enumerate([header | {"id": "rewound", "timestamp": LATER}, *copies, leaf, own]):
        claw.add("transcript_events", session_id="rewound", seq=seq, event_json=entry, created_at=1)
    sessions = machine.capture()
    assert (sessions["rewound"]["forked_from"], sessions[CHILD]["parent"]) == (ROOT, ROOT)
    assert not sessions["rewound"]["input_tokens"]
    assert [m["inherited"] for m in machine.messages("rewound") if not m["undone"]] == [True, False]
