import csv
import io
import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage, calc_price

from kintail.archive import Archive
from kintail.model import places
from transcripts import ClaudeSession, CodexThread, lineage

FLAT = '[prices."{}"]\ninput = 1000\noutput = 1000\n'
"""A dollar for a thousand tokens of any kind."""


def respond(session, model, at="2026-01-05T12:00:00Z", fresh=0, read=0, written=0, output=0):
    """Returns what the library itself charges for the response, if it knows the model."""
    usage = {"input_tokens": fresh, "output_tokens": output}
    usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    message = {"id": f"m{session.now()}", "model": model, "stop_reason": "end_turn", "usage": usage, "content": "Done."}
    session.put("assistant", message=message, timestamp=at)
    counts = {"cache_read_tokens": read, "cache_write_tokens": written, "output_tokens": output}
    try:
        spent = Usage(input_tokens=fresh + read + written, **counts)
        return float(calc_price(spent, model, genai_request_timestamp=datetime.fromisoformat(at)).total_price)
    except LookupError:
        return None


def rows(machine, by, *words):
    return {row[by]: row for row in machine.json("usage", "--by", by, *words)["rows"]}


def test_each_response_pays_the_rates_of_its_own_tier_date_and_hour(machine, home):
    session = ClaudeSession(home).ask()
    sonnet = [{"fresh": 150_000}, {"fresh": 100_000, "read": 100_000}, {"fresh": 1, "read": 150_000, "written": 50_000}]
    wanted = {
        "claude-sonnet-4-5": sum(respond(session, "claude-sonnet-4-5", output=900, **given) for given in sonnet),
        "o3": sum(respond(session, "o3", at, 9000) for at in ("2025-06-09T23:59:59Z", "2025-06-10T00:00:00Z")),
        "deepseek-chat": sum(respond(session, "deepseek-chat", f"2025-03-01T00:{m}:00Z", 9000) for m in (29, 30)),
    }
    machine.capture()
    for _ in ("from the library", "from the cache"):
        assert {model: row["cost_usd"] for model, row in rows(machine, "model").items()} == pytest.approx(wanted)


def test_unknown_model_is_unpriced_until_the_settings_price_it(machine, home):
    root = ClaudeSession(home).ask()
    known = respond(root, "claude-sonnet-4-5", fresh=100_000)
    respond(ClaudeSession(home).ask(), "house-1.5", fresh=1000, read=2000, written=4000, output=8000)
    machine.capture()
    report = machine.json("usage", "--by", "model")
    assert [(row["cost_usd"], row["unpriced_tokens"]) for row in report["rows"]] == [(known, 0), (None, 15_000)]
    assert report["unpriced_models"] == ["house-1.5"]
    shown = machine.run("usage", "--by", "model")
    assert re.search(rb"house-1.5 +unpriced .*\ntotal +\$0.30\+", shown.stdout)
    assert b"house-1.5" in shown.stderr
    machine.configure('[prices."house-1.5"]\ninput = 1\ncache_read = 10\ncache_write = 100\noutput = 1000')
    assert rows(machine, "model")["house-1.5"]["cost_usd"] == 8.421
    machine.configure(FLAT.format("claude-sonnet-4-5"))
    assert rows(machine, "model")["claude-sonnet-4-5"]["cost_usd"] == 100


@pytest.mark.parametrize("marked", [True, False])
def test_every_grouping_counts_each_response_once(machine, home, marked):
    family = [*lineage(ClaudeSession, home), *lineage(CodexThread, home, cwd="/work/other")]
    forks = [family[0].fork(marked).turn(), CodexThread(home, origin=family[3]).turn()]
    machine.capture()
    spent = sum(sum(session.spent) for session in (*family, *forks))
    by_subagents = sum(sum(session.spent) for session in family if session.parent)
    for by, count in (("session", 8), ("tree", 4), ("model", 2), ("vendor", 2), ("project", 2)):
        found = rows(machine, by).values()
        assert (len(found), sum(row["input_tokens"] + row["output_tokens"] for row in found)) == (count, spent)
        assert sum(row["subagent_tokens"] for row in found) == by_subagents
    assert list(rows(machine, "session", "--parent", family[0].id)) == [family[1].id]


def test_record_that_is_merged_into_a_session_adds_nothing(machine, home):
    session, record = CodexThread(home).turn(), ClaudeSession(home).turn()
    machine.capture()
    with Archive() as archive, archive.writing():
        (shown,), (merged,) = (archive.listing.starting_with(each.id) for each in (session, record))
        merged.listed, merged.merged_into = False, shown.id
        archive.sessions.save(merged, archive.sessions.next_revision())
    assert machine.json("usage")["total"]["input_tokens"] == session.spent[0]


def test_days_are_local_across_a_change_of_the_clocks(machine, home, monkeypatch):
    session = ClaudeSession(home).ask()
    for tokens, at in enumerate(("03-08T04:59", "03-08T05:00", "03-09T03:59", "03-09T04:00")):
        respond(session, "m", f"2026-{at}:00Z", output=10**tokens)
    machine.capture()

    def days(zone, *words):
        monkeypatch.setenv("TZ", zone)
        return {day[5:]: row["output_tokens"] for day, row in rows(machine, "day", *words).items()}

    assert days("EST5EDT,M3.2.0,M11.1.0") == {"03-07": 1, "03-08": 110, "03-09": 1000}
    assert days("EST5EDT,M3.2.0,M11.1.0", "--since", "2026-03-08") == {"03-08": 110, "03-09": 1000}
    assert days("UTC0") == {"03-08": 11, "03-09": 1100}


def test_day_as_a_filter_gives_its_row_where_the_clocks_skip_midnight(machine, home, monkeypatch):
    monkeypatch.setenv("TZ", "CST5CDT,M3.2.0/0,M11.1.0/1")
    session = ClaudeSession(home).ask()  # Its responses lie outside the time in which it seems to have been active.
    for tokens, at in enumerate(("03-08T04:59", "03-08T05:00", "03-09T03:59", "03-09T04:00")):
        respond(session, "m", f"2026-{at}:00Z", output=10**tokens)
    os.utime(session.path, (1e9, 1e9))
    machine.capture()
    days = rows(machine, "day")
    assert [row["output_tokens"] for row in days.values()] == [1000, 110, 1]
    for day, row in days.items():
        assert rows(machine, "day", "--since", day, "--until", day) == {day: row}


def test_yesterday_by_project_and_role_takes_one_command(machine, home, monkeypatch):
    monkeypatch.setenv("TZ", "UTC0")
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    times = [today - timedelta(days=1, seconds=1), today - timedelta(days=1), today - timedelta(seconds=1), today]
    for cwd in ("/work/shop", "/work/blog"):
        session = ClaudeSession(home, cwd=cwd, age=0)
        session.put("user", message={"role": "user", "content": "Tidy up."}, timestamp=times[0].isoformat())
        for tokens, at in enumerate(times):
            respond(session, "m", at.isoformat(), output=10**tokens)
    machine.capture()
    report = machine.json("usage", "--since", "yesterday", "--until", "yesterday", "--by", "project", "--by", "agent")
    assert report["by"] == ["project", "agent"]
    found = [(row["project"], row["agent"], row["output_tokens"]) for row in report["rows"]]
    assert found == [("/work/blog", None, 110), ("/work/shop", None, 110)]
    assert machine.json("usage", "--since", "today")["total"]["output_tokens"] == 2000
    assert machine.json("usage", "--until", f"{times[0]:%Y-%m-%d}")["total"]["output_tokens"] == 2


def test_rows_of_several_groupings_have_a_column_for_each(machine, home):
    family = lineage(ClaudeSession, home)
    machine.capture()
    words = ("usage", *(word for by in ("tree", "session", "branch", "user", "model") for word in ("--by", by)))
    sheet = list(csv.DictReader(io.StringIO(machine.out(*words, "--csv"))))
    assert {(row["tree"], row["session"]) for row in sheet} == {(family[0].id, member.id) for member in family}
    assert {row["caveats"] for row in sheet} == {"claude-test: it has no price"}
    assert machine.out(*words).split()[:7] == ["TREE", "SESSION", "BRANCH", "USER", "MODEL", "TITLE", "COST"]


def test_session_that_records_no_usage_is_said_to_be_missing(machine, home):
    ClaudeSession(home).ask().put("assistant", message={"id": "m", "role": "assistant", "content": "Done."})
    ClaudeSession(home).ask()
    machine.capture()
    assert machine.json("usage")["unmetered_sessions"] == 1
    assert b"no usage is recorded for 1 session" in machine.run("usage").stderr


def test_no_cell_of_the_csv_becomes_a_formula(machine, home):
    titles = ["=1+1", "+1", "-1", "@SUM(A1)", '\t=HYPERLINK("x")', "a;=1+1"]
    for title in titles:
        ClaudeSession(home).ask(title).answer()
    machine.capture()
    text = machine.out("usage", "--by", "session", "--csv")
    sheet = list(csv.DictReader(io.StringIO(text)))
    assert {row["title"].replace("'", "") for row in sheet} == {title.strip() for title in titles}
    assert {row["cost_usd"] for row in sheet} == {""}
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_tree_rolls_up_whole_subtrees_and_marks_unpriced_work(machine, home):
    root, child, grandchild = lineage(ClaudeSession, home)
    machine.configure(FLAT.format("claude-test"))
    respond(grandchild, "unheard-of", output=7)
    machine.capture()
    own = [sum(session.spent) / 1000 for session in (root, child, grandchild)]
    drawn = machine.json("tree")
    assert [member["cost_usd"] for member in drawn] == own
    assert [member["subtree"]["cost_usd"] for member in drawn] == pytest.approx([sum(own[i:]) for i in range(3)])
    assert [member["subtree"]["unpriced_tokens"] for member in drawn] == [7, 7, 7]
    assert machine.json("tree", "--roots")[0]["subtree"] == drawn[0]["subtree"]
    lines = re.sub(r"\x1b\[[0-9;]*m", "", machine.on_terminal("tree", columns=80)).splitlines()
    assert re.search(rf"Tidy the app\..*\${own[0]:.2f} +Σ \${sum(own):.2f}\+", lines[1])
    assert max(map(len, lines)) <= 80


def test_price_list_is_loaded_only_when_the_cache_cannot_be_trusted(machine, home):
    cost = respond(ClaudeSession(home).ask(), "claude-sonnet-4-5", fresh=1000)
    respond(ClaudeSession(home).ask(), "unheard-of", fresh=1000)
    machine.capture()

    def loads_the_list():
        script = "from kintail.cli.main import main; main()"
        words = [sys.executable, "-X", "importtime", "-c", script, "tree", "--json"]
        done = subprocess.run(words, capture_output=True, check=True)
        assert {member["cost_usd"] for member in json.loads(done.stdout)} == {cost, None}
        return b"genai_prices" in done.stderr

    cache = places.data_folder() / "prices.json"
    assert [loads_the_list(), loads_the_list()] == [True, False]
    for spoilt in (cache.read_text().replace("genai_prices-", "genai_prices-0.0."), '{"version": '):
        cache.write_text(spoilt)
        assert [loads_the_list(), loads_the_list()] == [True, False]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[prices.m]\ninput = 1", "needs both input and output"),
        ("[prices.m]\ninput = 1\noutput = -1", "output in"),
        ("[prices.m]\ninput = nan\noutput = 1", "input in"),
        ("[prices.m]\ninput = 1\noutput = 1\ncached = 1", "unknown key 'cached'"),
        ("[prices.m-5.5]\ninput = 1\noutput = 1", "in quotes"),
        ("[prices]\nm = 3", "must be a table"),
    ],
)
def test_bad_price_gets_one_line_with_the_cause(machine, content, cause):
    machine.configure(content)
    assert cause in machine.error("usage")
