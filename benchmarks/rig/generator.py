"""Generate a Codex and Claude Code history. The same seed and the same Python give the same bytes."""

import random
import sysconfig
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .writers import Claude, Codex, Json

_FIRST_DAY, _SECONDS = datetime(2026, 6, 1, tzinfo=UTC), 180 * 86_400


class Library:
    """Text cut from this Python's standard library, so that it compresses and indexes like real code."""

    def __init__(self, rng: random.Random) -> None:
        folder = Path(sysconfig.get_path("stdlib"))
        files = sorted(path for path in folder.rglob("*.py") if "site-packages" not in path.parts)
        self.text = "".join(path.read_text("utf-8", "replace") for path in files)
        self.rng = rng

    def cut(self, median: int) -> str:
        size = min(int(median * self.rng.lognormvariate(0, 1.1)), 60_000) + 8
        start = self.rng.randrange(len(self.text) - size)
        return self.text[start : start + size]


class MixedLibrary(Library):
    """The same text, of which 15% of cuts hold Chinese, 40% a few other characters beyond ASCII, and 5% colours."""

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self._chinese = "\N{FULLWIDTH COMMA}".join(self._chinese_word() for _ in range(20_000))

    def _chinese_word(self) -> str:
        return "".join(chr(0x4E00 + int(self.rng.expovariate(1 / 600))) for _ in range(self.rng.randint(2, 9)))

    def cut(self, median: int) -> str:
        text, chance = super().cut(median), self.rng.random()
        if chance < 0.15:
            start = self.rng.randrange(len(self._chinese) - len(text))
            return text[: len(text) // 2] + self._chinese[start : start + len(text) // 6]
        if chance < 0.55:
            return text.replace("->", "→") + "\n✓ café"
        return text.replace("def ", "\x1b[32mdef\x1b[0m ") if chance < 0.6 else text


class Generator:
    """Writes families of sessions into a home folder. `steps` is the mean number of tool calls in a session."""

    def __init__(self, home: Path, steps: int, seed: int, plain: bool) -> None:
        self.known: list[Json] = []
        self._home, self._steps, self._plain = home, steps, plain
        self._rng = random.Random(seed)
        library = (Library if plain else MixedLibrary)(self._rng)
        self._cut = library.cut
        self._instructions = library.text[:20_000]  # Real sessions also begin with the same long text.

    def add_family(self) -> None:
        at = _FIRST_DAY + timedelta(seconds=self._rng.randrange(_SECONDS))
        cwd = f"/home/dev/project{self._rng.randrange(20)}"
        writer = self._rng.choice((Codex, Claude))
        root = writer(self._home, rng=self._rng, at=at, cwd=cwd, instructions=self._instructions)
        self._run(root, children=self._rng.choice((0, 0, 1, 2, 4)))

    def _run(self, session: Codex | Claude, children: int) -> None:
        session.ask(self._cut(200))
        for _ in range(int(self._steps * self._rng.lognormvariate(-0.5, 1))):
            self._call_tool(session)
        for _ in range(children):
            child = type(session)(self._home, session, cwd=session.cwd, instructions=self._instructions)
            self._run(child, children=int(child.depth < 3 and self._rng.random() < 0.2))
        session.finish(self._cut(400))
        session.close()
        self.known.append(session.truth(self._home))

    def _call_tool(self, session: Codex | Claude) -> None:
        cut, randint = self._cut, self._rng.randint
        chance = 1 if self._plain else self._rng.random()
        if chance < 0.25:
            session.edit(f"{session.cwd}/m{randint(1, 99)}.py", cut(300), cut(700))
        elif chance < 0.4:
            script = f"cd {session.cwd} && cat > .claude/notes.md <<'END'\n{cut(400)}\nEND\n"
            session.step(cut(150), script + "git add -A && git status --short | head", cut(200))
        else:
            session.step(cut(150), f"sed -n 1,{randint(9, 400)}p m{randint(1, 999)}.py", cut(1200))
