"""A row of usage can be told from the others, and a filter gives its figures."""

import pytest

from kintail.archive import Archive
from kintail.model.filter import Filter
from kintail.model.project import short_names
from kintail.views.pricing.prices import Prices
from kintail.views.usage import report
from transcripts import ClaudeSession, CodexThread


@pytest.mark.both_engines
def test_model_as_a_filter_counts_only_its_responses_in_a_session_that_used_two(machine, home):
    both = CodexThread(home).turn()
    first = sum(both.spent)
    both.put("turn_context", {"cwd": both.cwd, "model": "gpt-next"}).work()
    ClaudeSession(home).turn()
    machine.capture()
    with Archive() as archive, archive.reading():
        for model, tokens in (("gpt-test", first), ("gpt-next", sum(both.spent) - first)):
            among = Filter.parse({"model": [model]})
            assert [session.label for session in archive.listing.matching(among)] == [both.id]
            assert report(archive, Prices({}), among, "day").total.all.tokens == tokens


def test_terminal_shows_the_names_of_projects_with_long_paths(machine, home):
    for name in ("platform-api", "platform-web"):
        CodexThread(home, cwd=f"/Users/someone/Documents/projects/acme/{name}").turn()
    machine.capture()
    shown = machine.on_terminal("usage", "--by", "project", columns=80)
    assert "platform-api" in shown
    assert "platform-web" in shown


def test_short_names_differ_wherever_the_paths_do():
    names = {"/a/shop/web": "shop/web", "/a/blog/web": "blog/web", "/web": "/web", "C:\\dev\\api": "api", "/": "/"}
    assert short_names(names) == names
