"""What the recorded names of providers and models say about who charges for a response."""

import re

from ...model.usage import Terms

# A name such as `local-proxy` is left out, since what stands behind it may charge.
_LOCAL = re.compile(
    r"(?<![a-z])(?:ollama|lm[-_ ]?studio|llama[-_. ]?(?:cpp|server|swap|file)|vllm|sglang|o?mlx|koboldcpp|gpt4all)"
    r"(?![a-z])|^(?:local|localai|oss)$"
)
_HOSTED = re.compile(r"[-:_]cloud$")
_LOCAL_BUILD = re.compile(r":(?:latest|e?\d+(?:[.x]\d+)?b)(?:-|$)|gguf|[-:@.]i?q\d_[0k]")
_FREE = re.compile(r"[:-]free$")
_CONTEXT_WINDOW = re.compile(r"\[\d+[km]\]$")
# What may follow a model's name and leave it the same model: a date, a revision or a release channel.
_SAME_MODEL = re.compile(
    r"(?:[-@_]?(?:\d{8}|\d{4}-\d\d-\d\d|\d\d-\d{4}|\d\d-\d\d|\d{4}|00\d|v\d|latest|default|preview|exp)|:\d){0,4}"
)
# The price list would not know these providers, or would take them for others.
_PROVIDERS = {
    "azure": "azure",
    "fireworks": "fireworks",
    "minimax": "minimax",
    "novita": "novita",
    "together": "together",
    "z-ai": "zai",
    "z.ai": "zai",
    "zai": "zai",
    "zhipu": "zhipuai",
}


def model_name(terms: Terms) -> str:
    """The model in lower case, without the mark of a context window, as in `[1m]`."""
    return _CONTEXT_WINDOW.sub("", (terms.model or "").strip().lower())


def listed_provider(recorded: str) -> str | None:
    """The name by which to look for a provider in the price list. None if it names only a protocol."""
    name = recorded.strip().lower()
    if "compat" in name:
        return None
    return next((listed for start, listed in _PROVIDERS.items() if name.startswith(start)), name)


def split_provider(model: str) -> tuple[str, str]:
    """The two halves of `provider/model` or `provider:model`. The first is empty if there is no such prefix."""
    found = re.fullmatch(r"([^/:]+)[/:](.+)", model)
    return (found[1], found[2]) if found else ("", model)


def bare(model: str) -> str:
    """The model without any prefix, and without a router's suffix such as `:nitro`."""
    return model.rpartition("/")[2].partition(":")[0]


def runs_locally(terms: Terms) -> bool:
    """Whether the provider, or the model's prefix, is a server that users run themselves."""
    model = model_name(terms)
    provider = (terms.provider or split_provider(model)[0]).lower()
    return bool(_LOCAL.search(provider)) and not (_HOSTED.search(provider) or _HOSTED.search(model))


def is_local_build(model: str) -> bool:
    """Whether the name is that of a download, such as `gpt-oss:20b`, which no API would use."""
    return bool(_LOCAL_BUILD.search(model)) and not _HOSTED.search(model)


def is_free(model: str) -> bool:
    return bool(_FREE.search(model))


def leaves_same_model(suffix: str) -> bool:
    return bool(_SAME_MODEL.fullmatch(suffix))
