"""`forget` names the archived files of other sessions that still speak of a forgotten one."""

import json

from transcripts import ClaudeSession


def test_the_record_of_a_workflow_that_holds_a_forgotten_childs_answer_is_named(machine, home):
    root = ClaudeSession(home).ask()
    child, sibling = (ClaudeSession(home, root).turn() for _ in range(2))
    folder = root.path.with_suffix("") / "workflows"
    folder.mkdir()
    for name, agent in (("wf_1.json", child), ("wf_2.json", sibling)):
        (folder / name).write_text(json.dumps({"workflowProgress": [{"agentId": agent.id, "resultPreview": "Done."}]}))
    machine.capture()
    assert machine.json("forget", child.id, "--yes")["still_held_by"]["shared_files"] == [str(folder / "wf_1.json")]
    assert machine.json("forget", root.id, "--yes")["still_held_by"]["shared_files"] == []
