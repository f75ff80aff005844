"""A script costs bounded time and memory, and a long one keeps its commands."""

import json
import subprocess
import sys

import pytest

from kintail.discovery.shell.scripts import commands_in

TASK = "Count the carts that hold a coupon é."
LAUNCH = f"claude -p '{TASK}'"
CHORE = "git add 'some file' --verbose"
BIG_FILE = f"cat > f <<'E'\n{'x ' * 100_000}\nE\n"
RUNS = [" | a", " |& a", " | a >b", ")", "(", "]", "{ ", "[[ ", "$(", "${", "$((", "$[", "a=(", "`", '"', '"$(', "<<E "]
HOSTILE = [
    *(f" {run * 40_000}" for run in RUNS),
    f" <<E\n{'$(a) ' * 40_000}\nE",
    f"\n{'a | ' * 500}|\n" * 200,
    f"\n{BIG_FILE}echo $(cat {'f ' * 2000})",
    f"\n{BIG_FILE}{{ {'claude -p; ' * 300} }} < f",
    f"\nfor a in {'1 ' * 1000}; do for b in {'1 ' * 1000}; do {BIG_FILE}done; done",
    '\na=\'eval "$a"; eval "$a"\'; eval "$a"',
    "\necho {\U0010ffff} \ud800",
]
# The kernel ends it if a bound is missing: some of these took gigabytes, and some minutes.
UNDER_LIMITS = """
import json, resource, sys
from kintail.discovery.shell.scripts import commands_in
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))
for script in json.load(sys.stdin):
    commands = commands_in(script)
    print(json.dumps([commands[0].words[:3], sum(len(command.context.stdin or "") for command in commands)]))
"""


def prompts(script):
    return [command.words[-1] for command in commands_in(script) if command.program == "claude"]


def test_hostile_script_stays_within_limits_and_keeps_the_launch_before_it():
    scripts = json.dumps([f"{LAUNCH}; a{rest}" for rest in HOSTILE]).encode()
    done = subprocess.run([sys.executable, "-c", UNDER_LIMITS], input=scripts, capture_output=True, check=True)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [words for words, _ in results] == [["claude", "-p", TASK]] * len(HOSTILE)
    assert max(piped for _, piped in results) < 16 << 20


ORDINARY = {
    "lines": f"{CHORE}\n" * 3000 + LAUNCH,
    "one line": f"{CHORE}; " * 1000 + LAUNCH,
    "chain": f"{CHORE} && " * 1000 + LAUNCH,
    "chain first": LAUNCH + f" && {CHORE} 2>&1 | tail -1" * 100,
    "long chain": f"{CHORE} &&\n" * 1000 + LAUNCH,
    "long block": "(\n" + f"{CHORE}\n" * 1000 + f"{LAUNCH}\n)",
    "table": "cat > t.md <<'E'\n" + "| a (b) | [c] | 'd |\n" * 40_000 + f"E\n{LAUNCH}",
    "template": "cat > t <<E\n" + "Hello $name, it is $(date).\n" * 200 + f"E\n{LAUNCH}",
    "pipeline": LAUNCH + " | sed s/a/b/" * 200,
    "endless pipeline": LAUNCH + " | a" * 16_000,
    "after a pipeline": "a" + " | a" * 16_000 + f"\n{LAUNCH}",
}


@pytest.mark.parametrize("name", ORDINARY)
def test_long_script_keeps_its_launch(name):
    assert prompts(ORDINARY[name]) == [TASK]


@pytest.mark.parametrize(
    "statement",
    [
        f'for p in "$task"; do\n  {CHORE}\n  claude -p "$p"\n  {CHORE}\ndone',
        f'cat > p <<E\n{"claude is text here" * 20}\nE\nclaude -p "$task"',
        'claude \\\n  -p "$task" &',
    ],
    ids=["loop", "here-document", "continued"],
)
def test_statement_counts_once_wherever_a_parse_ends(statement):
    assert prompts(f"task='{TASK}'\n" + f"{statement}\n" * 600) == [TASK] * 600
