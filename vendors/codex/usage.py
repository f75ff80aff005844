"""The tokens of each response, from whichever of two records a release writes."""

from ...model.usage import Usage
from ..fields import count, table, word
from ..records import Record


class Meter:
    """Keeps in `memory`:

    - `provider`, `tier`: who serves the model, and at which service tier
    - `searches`: the web searches that no response has been charged for yet
    - `total`: the running total at the last `token_count`
    - `recorded`: a `token_usage_record` has already counted the response that the next `token_count` reports
    """

    def __init__(self, memory: Record) -> None:
        self._memory = memory

    def configure(self, settings: Record) -> None:
        """Read a header, a turn's context, or the thread's settings. Only the last leave out a tier that is unset."""
        if provider := word(settings.get("model_provider_id")) or word(settings.get("model_provider")):
            self._memory["provider"] = provider
        if "service_tier" in settings or "model_provider_id" in settings:
            self._memory["tier"] = word(settings.get("service_tier"))

    def start_turn(self) -> None:
        self._memory["recorded"] = False

    def note_search(self, call: Record) -> None:
        """Opening a page, or finding text in one, is not charged."""
        if table(call.get("action")).get("type") in ("search", None):
            self._memory["searches"] = self._memory.get("searches", 0) + 1

    def usage_record(self, payload: Record, at: int | None, model: str | None) -> Usage:
        """`model` is the session's, for a record that names none."""
        self._memory["recorded"] = True
        key = word(payload.get("response_id")) or ""
        # A relay may give every response one id. The running total tells them apart, and is the same in a repeat.
        key += f" {_figures(table(payload.get('thread_token_usage')))}" if "thread_token_usage" in payload else f" {at}"
        model, tier = word(payload.get("model")) or model, word(payload.get("service_tier"))
        return self._usage(key, table(payload.get("usage")), model, tier)

    def token_count(self, info: Record, turn: str | None, *, responded: bool) -> Usage | None:
        """None if the event only repeats what is known. `responded`: the model has spoken in this file."""
        running, last = table(info.get("total_token_usage")), table(info.get("last_token_usage"))
        total, previous = _figures(running), self._memory.get("total")
        if not running or total == previous:
            return None
        # A fork or a revert can open by restating the total that another file reached.
        restated = previous is None and running != last and not responded
        counted = self._memory.get("recorded") or restated
        self._memory.update(total=total, recorded=False)
        return None if counted else self._usage(f"{turn} {total}", last)

    def _usage(self, key: str, tokens: Record, model: str | None = None, tier: str | None = None) -> Usage:
        return Usage(
            key,
            model,
            count(tokens.get("input_tokens")),
            count(tokens.get("cached_input_tokens")),
            count(tokens.get("cache_write_input_tokens")),
            count(tokens.get("output_tokens")),
            provider=self._memory.get("provider"),
            web_searches=self._memory.pop("searches", 0),
            service_tier=tier or self._memory.get("tier"),
        )


def _figures(tokens: Record) -> str:
    return f"{count(tokens.get('input_tokens'))} {count(tokens.get('output_tokens'))}"
