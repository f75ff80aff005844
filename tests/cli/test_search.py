"""What a search finds, and in what order."""

import json

import pytest
from click.testing import CliRunner

from kintail.archive import Archive
from kintail.cli.reading.search import search_command
from kintail.model.filter import Filter
from kintail.model.query import Query, join_words, split_words
from kintail.redaction.redactor import Redactor
from kintail.views import hits
from kintail.views.replies import Page, Replies
from kintail.views.sanitizer import Sanitizer
from transcripts import DAY, ClaudeSession, CodexThread, line_of

both_engines = pytest.mark.both_engines


def search(*words):
    result = CliRunner().invoke(search_command, ["--json", *words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def values(key, *words):
    return [hit[key] for hit in search(*words)]


def titled(session, title):
    return session.append(line_of({"type": "custom-title", "customTitle": title, "sessionId": session.id}))


@both_engines
def test_kind_and_tool_narrow_the_hits_and_a_repeat_means_any(machine, home):
    session = ClaudeSession(home).ask("Find the walrus.")
    session.result(session.shell("grep walrus"), "walrus one")
    session.result(session.use("Read", file_path="/work/walrus.py"), "walrus two")
    session.answer("The walrus is found.")
    machine.capture()

    def found(*options):
        return sorted((hit["role"], hit["kind"], hit["tool"]) for hit in search("walrus", *options))

    user, answer = ("user", "text", None), ("assistant", "text", None)
    shell, read = ([("assistant", "tool_call", tool), ("tool", "tool_result", tool)] for tool in ("Bash", "Read"))
    assert found("--kind", "text") == [answer, user]
    assert found("--kind", "assistant") == [answer]
    assert found("--kind", "user", "--kind", "tool_call") == [shell[0], read[0], user]
    assert found("--tool", "bash") == shell
    assert found("--tool", "Bash", "--tool", "Read", "--kind", "tool_result") == [shell[1], read[1]]
    assert found("--tool", "B%") == found("--kind", "thinking") == []


@both_engines
def test_prefix_finds_the_words_that_begin_so_and_shows_them(machine, home):
    session = ClaudeSession(home).ask("padding " * 50 + "Refactoring the résumés.")
    session.answer("Prefactor the cart_total, then refactor.")
    machine.capture()
    assert search("refact") == []
    assert sorted("efactor" in snippet for snippet in values("snippet", "--prefix", "refact")) == [True, True]
    for words, roles in (
        (["resu", "REF"], ["user"]),
        (["cart_to"], ["assistant"]),
        (["the car", "*"], ["assistant"]),
        (["car tot"], []),
        (["factor"], []),
    ):
        assert values("role", "--prefix", *words) == roles, words


@both_engines
def test_newest_puts_messages_and_titles_in_order_of_time_on_every_page(machine, home):
    middle = titled(ClaudeSession(home, age=2 * DAY).turn(), "Walrus care")
    new = CodexThread(home, age=DAY).ask("Among many other words stands a walrus.")
    old = CodexThread(home, age=3 * DAY).ask("walrus walrus")
    machine.capture()
    assert values("session", "walrus") == [middle.id, old.id, new.id]
    assert values("session", "walrus", "--newest") == [new.id, middle.id, old.id]
    assert values("session", "walrus", "--newest", "--limit", "1") == [new.id]
    with Archive() as archive, archive.reading():
        query = Query(["walrus"], newest=True)
        paged = [hit.session.label for n in range(4) for hit in hits.find(archive, query, Filter(), n, n + 1)]
        assert (paged, hits.count(archive, query, Filter())) == ([new.id, middle.id, old.id], 3)


@both_engines
def test_session_is_found_by_its_title_or_its_id_as_a_hit_of_the_usual_shape(machine, home):
    named = titled(ClaudeSession(home).turn(), "Café billing 東京都")
    plain = titled(ClaudeSession(home, cwd="/work/other").ask("Mend the roof now."), "Mend the roof")
    machine.capture()
    (hit,) = search("BILLING", "cafe", "東京")
    assert (hit["session"], hit["matched"], hit["snippet"]) == (named.id, "title", "Café billing 東京都")
    assert hit.keys() == search("tidy")[0].keys()
    assert (hit["role"], hit["kind"], hit["inherited"]) == ("system", "text", False)
    assert values("session", "bill", "--prefix") == [named.id]
    for word in (named.id, named.id[:8]):
        assert [(hit["session"], hit["matched"]) for hit in search(word)] == [(named.id, "id")]
    for words in (["bill"], ["billing cafe"], [named.id[:3]], ["billing", "--project", "other"]):
        assert search(*words) == []
    assert search("billing", "--kind", "text") == search("billing", "--tool", "Bash") == []
    assert values("matched", "roof") == ["message"]
    assert values("session", "roof", "--kind", "session") == [plain.id]


@both_engines
def test_anothers_private_session_is_not_found_by_its_title_or_id(machine, home):
    session = titled(ClaudeSession(home).turn(), "Layoffs")
    machine.capture("ann")
    for viewer, expected in (("ann", 1), ("bob", 0)):
        with Archive(viewer) as archive, archive.reading():
            assert [hits.count(archive, Query([word]), Filter()) for word in ("layoffs", session.id)] == [expected] * 2


@pytest.mark.both_engines
@pytest.mark.parametrize("marked", [True, False])
def test_shared_fork_is_found_by_the_history_that_it_has_from_a_private_origin(machine, home, marked):
    origin = ClaudeSession(home, age=DAY).ask().answer("Marmalade.")
    fork = origin.fork(marked).ask("Go on.").answer()
    machine.capture("ann")
    machine.sql(f"UPDATE sessions SET visibility = 'team' WHERE name = '{fork.id}'")
    for viewer, holder in (("ann", origin), ("bob", fork)):
        with Archive(viewer) as archive, archive.reading():
            found = hits.find(archive, Query(["marmalade"]), Filter(), 0, None)
        assert [hit.session.label for hit in found] == [holder.id]


def test_title_is_redacted_in_a_hit_for_a_model(machine, home):
    secret = "ghp_" + "aB3dE6gH9jK2" * 3
    titled(ClaudeSession(home).turn(), f"Rotate {secret}")
    machine.capture()
    with Archive() as archive:
        reply = Replies(archive, Sanitizer(Redactor(()))).hits(Query(["rotate"]), Filter(), Page(0, 5))
    assert [hit["matched"] for hit in reply["hits"]] == ["title"]
    assert secret[:12] not in json.dumps(reply)


def test_curly_quotes_that_a_shell_leaves_apart_still_make_a_phrase(machine, home):
    ClaudeSession(home).ask("red fox").answer("fox, red")
    machine.capture()
    assert values("role", "“red", "fox”") == values("role", "red fox") == ["user"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('a "b c" d', ["a", "b c", "d"]),
        ("“b c” „d e“ «f g»", ["b c", "d e", "f g"]),
        ('a 5" nail', ["a", "5", "nail"]),
        ('"" ** a\0b', ["a", "b"]),
    ],
)
def test_quotes_of_any_form_make_a_phrase(text, words):
    assert split_words(text) == split_words(join_words(words)) == words
