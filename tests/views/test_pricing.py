"""Responses go into a real archive and come out priced. The price list's own calculator is the reference."""

import random
from datetime import UTC, datetime, timedelta

import genai_prices
import pytest
from genai_prices.data import providers

from kintail.archive import Archive
from kintail.model import clock, settings
from kintail.model.filter import Filter
from kintail.model.usage import Usage
from kintail.vendors import PLUGINS
from kintail.views.pricing.prices import Prices
from kintail.views.usage import report
from transcripts import ClaudeSession

AT = datetime(2026, 9, 1, 10, tzinfo=UTC)
OPUS = Usage("", "claude-opus-5", 100_000, 0, 0, 10_000)
"""It costs 75 cents."""


@pytest.fixture
def priced(machine, home):
    """Gives a session these responses, each a usage or a usage and its time, and returns the report by model."""
    ClaudeSession(home).ask()
    machine.capture()

    def add_up(*responses):
        timed = [(each, AT) if isinstance(each, Usage) else each for each in responses]
        with Archive(durable=False) as archive:
            (session,) = archive.listing.matching(Filter())
            with archive.writing():
                archive.responses.add(
                    (session.id, key, 1, 1, clock.from_datetime(at), *usage[1:], False)
                    for key, (usage, at) in enumerate(timed)
                )
            return report(archive, Prices(settings.load(PLUGINS.names).prices), Filter(), "provider", "model")

    return add_up


def calculated(usage, at, context=None):
    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
        output_tokens=usage.output,
        web_searches=usage.web_searches,
    )
    return genai_prices.calc_price(
        counts, usage.model, provider_id=usage.provider, genai_request_timestamp=at, price_context=context
    )


def any_response(chance, provider, model, earliest=datetime(2024, 6, 1, tzinfo=UTC)):
    size = chance.choice([9000, 128_000, 200_000, 200_001, 272_001, 900_000])
    written, searches = chance.randrange(3000), chance.choice([0, 3])
    usage = Usage("", model, size, chance.randrange(5000), written, chance.randrange(9000), provider)
    at = earliest + timedelta(minutes=chance.randrange(3 * 365 * 24 * 60))
    return usage._replace(cache_write_1h=chance.choice([0, written // 2]), web_searches=searches), at


def is_by_the_token(model):
    listed = [entry.prices for entry in model.prices] if isinstance(model.prices, list) else [model.prices]
    return all(prices.input_mtok is not None or not any(vars(prices).values()) for prices in listed)


def test_every_listed_model_costs_what_the_calculator_says(priced):
    chance, responses, wanted = random.Random(1), [], {}
    for provider in providers:
        for model in filter(is_by_the_token, provider.models):
            if provider.find_model(model.id) is model:
                some = [any_response(chance, provider.id, model.id) for _ in range(4)]
                wanted[provider.id, model.id] = float(sum(calculated(*each).total_price for each in some))
                responses += some
    assert len(wanted) > 2000
    for _ in ("from the library", "from the cache"):
        found = {tuple(group.keys.values()): group.all.dollars for group in priced(*responses).groups}
        assert found == pytest.approx(wanted)


def test_every_speed_and_tier_costs_what_the_calculator_says(priced):
    fields = {"speed": "speed", "service_tier": "service_tier", "processing": "service_tier"}
    chance, responses, wanted = random.Random(2), [], {}
    for provider in providers:
        for model in filter(is_by_the_token, provider.models):
            for variant in model.price_variants or ():
                if variant.when.keys() <= fields.keys() and provider.find_model(model.id) is model:
                    start = getattr(variant.constraint, "start_date", AT)
                    earliest = datetime(start.year, start.month, start.day, tzinfo=UTC)
                    usage, at = any_response(chance, provider.id, model.id, earliest)
                    usage = usage._replace(**{fields[key]: value for key, value in variant.when.items()})
                    cost = float(calculated(usage, at, variant.when).total_price)
                    wanted[provider.id, model.id] = wanted.get((provider.id, model.id), 0) + cost
                    responses.append((usage, at))
    assert len(responses) > 200
    assert {tuple(group.keys.values()): group.all.dollars for group in priced(*responses).groups} == pytest.approx(
        wanted
    )


def test_every_openrouter_id_has_a_price_without_its_provider(priced):
    (router,) = (provider for provider in providers if provider.id == "openrouter")
    ids = [model.id for model in router.models if "/" in model.id and is_by_the_token(model)]
    assert priced(*(OPUS._replace(model=name) for name in ids)).unpriced_models == []


CASES = {
    "one-hour cache": ({"input": 100_000, "cache_write": 100_000, "cache_write_1h": 100_000, "output": 0}, "$1.00"),
    "searches": ({"web_searches": 10}, "$0.85"),
    "fast": ({"speed": "fast"}, "$1.50"),
    "standard modes": ({"speed": "standard", "service_tier": "Standard", "region": "not_available"}, "$0.75"),
    "fast as a model": ({"model": "claude-opus-4.8", "provider": "github-copilot", "speed": "fast"}, "$1.50"),
    "context window": ({"model": "claude-opus-5[1m]"}, "$0.75"),
    "dated": ({"model": "claude-opus-4-5-20251101"}, "$0.75"),
    "bedrock id": ({"model": "us.anthropic.claude-opus-5", "output": 0}, "$0.55"),
    "maker's prefix": ({"model": "anthropic/claude-opus-5"}, "$0.75"),
    "provider's other name": ({"model": "gpt-5.5", "provider": "openai-codex"}, "$0.80"),
    "local": ({"provider": "ollama", "dollars": 3.0}, "$0.00"),
    "local by prefix": ({"model": "lmstudio/deepseek-r1", "input": None}, "$0.00"),
    "free": ({"model": "anthropic/claude-opus-5:free"}, "$0.00"),
    "list before recorded": ({"dollars": 9.0}, "$0.75"),
    "recorded for an unknown model": ({"model": "house/coder-9", "dollars": 0.42}, "$0.42"),
    "recorded before a guess": ({"provider": "relay", "dollars": 0.42}, "$0.42"),
    "recorded alone": ({"input": None, "output": None, "dollars": 0.42}, "$0.42"),
    "short total": ({"model": "gpt-5.5", "summed": True}, "$0.80"),
    "recorded zero": ({"model": "house/coder-9", "dollars": 0.0}, "unpriced"),
    "hosted by a local server's maker": ({"model": "gpt-oss:120b-cloud", "provider": "ollama"}, "unpriced"),
    "successor": ({"model": "claude-opus-4-50"}, "~$0.75"),
    "unknown provider": ({"provider": "local-proxy"}, "~$0.75"),
    "a protocol for a provider": ({"model": "gpt-5.5", "provider": "openai-compatible"}, "~$0.80"),
    "local build": ({"model": "deepseek-r1:14b"}, "~$0.00"),
    "unlisted tier": ({"service_tier": "priority"}, "~$0.75"),
    "tier before it was listed": ({"model": "gpt-5.5", "service_tier": "priority"}, "~$2.00"),
    "region": ({"region": "us"}, "~$0.75"),
    "long total": ({"model": "gpt-5.5", "input": 1_000_000, "summed": True}, "~$5.30"),
    "unlisted one-hour cache": ({"model": "gpt-5.5", "cache_write": 10, "cache_write_1h": 10}, "~$0.80"),
    "no input": ({"input": None}, "$0.25+"),
    "no output": ({"output": None}, "$0.50+"),
    "unlisted searches": ({"model": "us.anthropic.claude-opus-5", "output": 0, "web_searches": 1}, "$0.55+"),
}


@pytest.mark.parametrize("case", CASES)
def test_price_is_exact_or_marked(priced, case):
    changes, shown = CASES[case]
    spend = priced(OPUS._replace(**changes)).total.all
    assert spend.price == shown
    exact = shown[0] == "$" and shown[-1] != "+"
    assert (bool(spend.unpriced_tokens), bool(spend.notes)) == (not exact, not exact)
    assert bool(spend.guessed_tokens) == shown.startswith("~")


@pytest.mark.both_engines
def test_unlike_responses_of_one_moment_are_priced_apart(priced):
    house = OPUS._replace(model="house")
    found = priced(OPUS, OPUS._replace(speed="fast"), OPUS._replace(input=None), house, house._replace(dollars=0.5))
    total = found.total.document()
    assert (total["cost_usd"], total["recorded_usd"], total["unpriced_tokens"]) == (3.0, 0.5, 120_000)
    assert total["caveats"] == ["claude-opus-5: its input is not recorded", "house: it has no price"]


@pytest.mark.both_engines
def test_repeat_of_a_response_fills_in_what_was_unknown(priced):
    assert priced(OPUS._replace(input=None, output=None, model=None)).total.all.price == ""
    assert priced(OPUS._replace(input=None)).total.all.price == "$0.25+"
    assert priced(OPUS._replace(output=1, speed="fast")).total.all.price == "$1.50"


@pytest.mark.parametrize(
    ("changes", "shown"),
    [
        ({}, "$1.00"),
        ({"dollars": 9.0, "region": "us"}, "~$1.00"),
        ({"speed": "fast"}, "$2.00"),
        ({"provider": "relay"}, "$3.00"),
        ({"provider": "desk", "model": "anything", "speed": "fast"}, "$0.00"),
        ({"web_searches": 100, "cache_write": 1000, "cache_write_1h": 1000}, "$2.00"),
        ({"provider": "relay", "cache_write": 1000, "cache_write_1h": 1000}, "~$3.00"),
    ],
)
def test_settings_price_a_model_a_mode_or_a_provider(machine, priced, changes, shown):
    machine.configure("""[prices]
        "claude-opus-5" = { input = 10, output = 0, web_searches = 10 }
        "claude-opus-5:fast" = { input = 20, output = 0 }
        "relay/claude-opus-5" = { input = 30, cache_write = 30, output = 0 }
        "desk/*" = { input = 0, output = 0 }""")
    assert priced(OPUS._replace(**changes)).total.all.price == shown
