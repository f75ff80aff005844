import time

from kintail.daemon.live_roots import LiveRoots
from kintail.discovery import roots
from kintail.model import settings
from kintail.vendors import PLUGINS


def test_root_is_noticed_at_once_however_deep_and_other_changes_make_no_new_list(machine, home, monkeypatch):
    live, chosen, made, configured = LiveRoots(), settings.load(PLUGINS.names), [], roots.configured
    monkeypatch.setattr(roots, "configured", lambda given: made.append(given) or configured(given))
    for folder in ("notes", ".pi", ".pi/agent"):
        live.refresh(chosen)
        time.sleep(0.02)  # A folder's times move in ticks.
        (home / folder).mkdir()
    live.refresh(chosen)
    assert (live.present, len(made)) == ([], 1)
    time.sleep(0.02)
    (home / ".pi/agent/sessions").mkdir()
    live.refresh(chosen)
    assert [root.path for root in live.watched] == [str(home / ".pi/agent/sessions")]
