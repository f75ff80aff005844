"""Count a transcript's tokens.

Newer releases write a usage record for each response. Older ones give a response only its output, and the rest as
totals by model when the process shuts down. After a resume, those totals start again in some releases and carry on in
others.
"""

from collections import Counter
from typing import NamedTuple, Self

from ...model.facts import Facts, Usage
from ...model.session import Ref
from ..fields import count, remember, table, word
from ..records import Record


class _Figures(NamedTuple):
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    requests: int = 0

    def less(self, other: "_Figures") -> Self:
        return self._make(max(0, mine - theirs) for mine, theirs in zip(self, other, strict=True))


_Totals = dict[str, _Figures]
"""By model."""


class Tokens:
    """Keeps in `memory`:

    - `metered`: the process that is writing gives each response a usage record
    - `awaiting`: by key, the responses that await their input, added up by agent, model and turn
    - `turn`: counts the prompts and the processes
    - `resumed_at`, `resumed_time`: the turn and the time at which the present process began
    - `totals`: those of the last shutdown, under "" for all agents together, and under each child's name
    """

    def __init__(self, top_level: Ref, memory: Record, facts: Facts) -> None:
        self._top_level = top_level
        self._memory = memory
        self._awaiting: dict[str, Record] = memory.setdefault("awaiting", {})
        self._facts = facts

    def read(self, kind: str, data: Record, key: str, speaker: Ref, at: int | None, inherited: bool) -> None:
        memory, model = self._memory, self._facts.traits(speaker).model
        if kind == "session.usage_record":
            memory["metered"] = True
            self._facts.usage(speaker, _recorded(key, table(data.get("usage")), model), at, inherited)
        elif kind == "assistant.message" and not memory.get("metered") and not inherited:
            self._add_response(key, speaker, model, data.get("outputTokens"), at)
        elif kind == "user.message" and speaker == self._top_level:
            memory["turn"] = memory.get("turn", 0) + 1
        elif kind == "session.resume":
            turn = memory.get("turn", 0) + 1
            memory.update(metered=False, turn=turn, resumed_at=turn, resumed_time=at)
        elif kind == "session.shutdown" and (totals := _totals_in(data)):
            if self._awaiting and not memory.get("metered"):
                self._add_totals(key, totals, word(data.get("currentModel")), at)
            memory["totals"] = {name: {m: [*f] for m, f in models.items()} for name, models in totals.items()}
            self._awaiting.clear()

    def _add_response(self, key: str, speaker: Ref, model: str | None, output: object, at: int | None) -> None:
        """A turn's responses share one key, so that few keys must be remembered, and a rewind cuts none in two."""
        group = [speaker.name, model, self._memory.get("turn", 0)]
        key = next((known for known in reversed(self._awaiting) if self._awaiting[known]["group"] == group), key)
        before = self._awaiting.get(key, {"output": 0, "requests": 0})
        added: Record = {"group": group, "output": before["output"] + count(output), "requests": before["requests"] + 1}
        remember(self._awaiting, key, added)
        if output is not None:
            self._facts.usage(speaker, Usage(key, model, None, 0, 0, added["output"], summed=True), at, False)

    def _add_totals(self, key: str, totals: dict[str, _Totals], current_model: str | None, at: int | None) -> None:
        """Add what the shutdown's totals hold beyond the responses' own output."""
        resumed_at = self._memory.get("resumed_at", 0)
        recent = {name: turn for name, turn in self._awaiting.items() if turn["group"][2] >= resumed_at}
        spent = self._since_last_shutdown(totals, list(recent.values()))
        output = sum(figures.output for figures in spent[""].values())
        # A process that was killed wrote no totals. Its input stays unknown, unless these are large enough to hold it.
        covered = self._awaiting if output >= sum(turn["output"] for turn in self._awaiting.values()) else recent
        counted = Counter[tuple[str, str | None]]()
        for turn in covered.values():
            counted[turn["group"][0], turn["group"][1] or current_model] += turn["output"]
        shares, uncounted = self._shares(spent, set(counted)), max(0, output - counted.total())
        if uncounted and at:  # A turn that was rewound is gone from the file, but not from the totals.
            self._facts.covers_dropped(self._memory.get("resumed_time") or 0, at)
        for (agent, model), figures in shares.items():
            further = min(uncounted, max(0, figures.output - counted[agent, model]))  # Such as a compaction's.
            uncounted -= further
            usage = Usage(f"{key} {model}", model, *figures[:3], further, summed=True)
            self._facts.usage(self._ref(agent), usage, at, False)
        paid = {agent for agent, _ in shares}
        for name, turn in covered.items():
            agent, model, _ = turn["group"]
            # A child's input stays unknown if it cannot be told from the top-level session's.
            if agent in paid or agent == self._top_level.name:
                self._facts.usage(self._ref(agent), Usage(name, model or current_model, 0, 0, 0, 0), at, False)

    def _since_last_shutdown(self, totals: dict[str, _Totals], turns: list[Record]) -> dict[str, _Totals]:
        """Totals have carried on if none has fallen, and they hold the earlier ones as well as this process's work."""
        stored: dict[str, Record] = self._memory.get("totals", {"": {}})
        before = {name: {model: _Figures(*f) for model, f in models.items()} for name, models in stored.items()}
        now, earlier = totals[""], before[""]
        measure = "output" if any(turn["output"] for turn in turns) else "requests"
        total, earlier_total = (sum(getattr(f, measure) for f in models.values()) for models in (now, earlier))
        fallen = any(any(figures.less(now.get(model, _Figures()))) for model, figures in earlier.items())
        if fallen or total - sum(turn[measure] for turn in turns) < earlier_total / 2:
            return totals
        return {
            name: {model: f.less(before.get(name, {}).get(model, _Figures())) for model, f in models.items()}
            for name, models in totals.items()
        }

    def _shares(self, spent: dict[str, _Totals], users: set[tuple[str, str | None]]) -> dict[tuple[str, str], _Figures]:
        """By agent and model. A child gets its own totals, or a model that it alone used, and the root the rest."""
        shares: dict[tuple[str, str], _Figures] = {}
        for model, rest in spent[""].items():
            agents = sorted(agent for agent, used in users if used == model)
            for agent in agents:
                if agent != self._top_level.name and (own := spent.get(agent, {}).get(model)):
                    shares[agent, model], rest = own, rest.less(own)
            if any(rest):
                is_alone = len(agents) == 1 and (agents[0], model) not in shares
                shares[agents[0] if is_alone else self._top_level.name, model] = rest
        return shares

    def _ref(self, agent: str) -> Ref:
        return self._top_level if agent == self._top_level.name else Ref(agent, self._top_level.name)


def _recorded(key: str, usage: Record, model: str | None) -> Usage:
    taken, read, written, given, _ = _figures_in({"usage": usage})
    own_key, provider = usage.get("isByok"), word(usage.get("modelProvider"))
    provider = "github-copilot" if own_key is False else provider if own_key and provider != "other" else None
    known = taken if "inputTokens" in usage else None
    return Usage(key, word(usage.get("model")) or model, known, read, written, given, provider)


def _totals_in(shutdown: Record) -> dict[str, _Totals]:
    """Empty if the shutdown gives none."""
    holders = table(shutdown.get("agentMetrics")) | {"": shutdown}
    totals = {
        name: {model: _figures_in(table(metric)) for model, metric in table(table(holder).get("modelMetrics")).items()}
        for name, holder in holders.items()
    }
    return totals if totals[""] else {}


def _figures_in(metric: Record) -> _Figures:
    usage, names = table(metric.get("usage")), ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
    return _Figures._make(map(count, (*map(usage.get, names), table(metric.get("requests")).get("count"))))
