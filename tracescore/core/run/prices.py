"""What a model's tokens cost, by the manifest's prices or by those in `genai-prices`. Nothing is fetched."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tracescore.core.calls import ModelCall, Usage
from tracescore.core.selector import name_matches

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_LONGEST_NAME = 200


class Price(NamedTuple):
    """US dollars for a million tokens. Cached tokens without a price of their own cost what other input does."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


def price_call(call: ModelCall, usage: Usage, prices: Mapping[str, Price]) -> float | None:
    """None for a model that has no price."""
    # A request may name a deployment or an alias, which the response resolves.
    names = [name[:_LONGEST_NAME] for name in (call.model, call.span.text("gen_ai.response.model")) if name]
    given, returned = usage.input_tokens or 0, usage.output_tokens or 0
    read = min(usage.cache_read_tokens or 0, given)
    written = min(usage.cache_write_tokens or 0, given - read)
    if own := next((price for name in names for glob, price in prices.items() if name_matches(name, glob)), None):
        cached = ((read, own.cache_read), (written, own.cache_write))
        of_cached = sum(count * (own.input if rate is None else rate) for count, rate in cached)
        return ((given - read - written) * own.input + of_cached + returned * own.output) / 1e6
    provider = (call.provider or "")[:_LONGEST_NAME]
    model = next(filter(None, (_listed_model(name.lower(), provider) for name in reversed(names))), None)
    if model is None:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=given, output_tokens=returned, cache_read_tokens=read, cache_write_tokens=written
    )
    price = model.get_prices(datetime.fromtimestamp(call.span.start_ns // 10**9, UTC))
    if price.input_mtok is None and price.output_mtok is None:
        return None  # It is billed by the hour or the page, or is listed with no price.
    return float(price.calc_price(counts)["total_price"])


@lru_cache(maxsize=1024)
def _listed_model(name: str, provider_name: str) -> "ModelInfo | None":
    """The package's own search would remember every name that telemetry ever gave it."""
    # Its data takes about 20 MB, so it is loaded only when a price is asked for.
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    providers = get_snapshot().providers
    prefix, _, bare = name.partition("/")
    if provider_name.startswith("ollama") or prefix.startswith("ollama"):
        return None  # It runs on the user's own machine, where its maker's prices do not hold.
    # Vercel says `openai.chat`, and LiteLLM `openai/gpt-4o`. Many clients say `openai` whoever serves the model.
    places = [(find_provider_by_id(providers, each), name) for each in (provider_name, *provider_name.split("."))]
    places += [(find_provider_by_id(providers, prefix), bare)] if bare else []
    short = bare or name
    places += [(each, short) for each in providers if each.model_match and each.model_match.is_match(short)]
    found = (provider.find_model(each, all_providers=providers) for provider, each in places if provider)
    return next(filter(None, found), None)
