"""List prices, from the data that genai-prices ships. Nothing is fetched."""

from functools import cache

from swarm.agents.base import Price

# Few enough for the base rate, since a turn's total says nothing about the size of each request.
_TOKENS = 1_000
_OPEN_WEIGHTS = "gpt-oss"  # With no provider named, it probably runs on the user's own machine.


@cache
def list_price(model: str) -> Price | None:
    """The price of `MODEL` or `PROVIDER/MODEL`. A provider that the list lacks may be local, and has none."""
    from genai_prices import Usage, calc_price

    provider, _, name = model.partition("/") if "/" in model else ("", "", model)
    if not provider and name.startswith(_OPEN_WEIGHTS):
        return None

    def per_million(usage: Usage) -> float:
        return float(calc_price(usage, name, provider_id=provider or None).total_price * 1_000_000 / _TOKENS)

    try:
        return Price(
            input=per_million(Usage(input_tokens=_TOKENS)),
            output=per_million(Usage(output_tokens=_TOKENS)),
            cached=per_million(Usage(input_tokens=_TOKENS, cache_read_tokens=_TOKENS)),
        )
    except LookupError:
        return None
