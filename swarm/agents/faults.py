"""Telling a provider's fault, which another provider may not have, from the client's or the task's."""

import re

_ACCOUNT = r"credit|billing|quota"
_OUTAGE = (
    r"\b(40[1-48]|429|5\d\d)\b|rate.?limit|overloaded|high demand|capacity|unauthori[sz]ed|authenticat"
    r"|api.?key|log.?in\b|connect|network|timed? ?out|server error|unavailable"
)
_TOO_LONG = r"(prompt|input|request) (is )?too (long|large)|context.(length|window|size)"
# Unlike a lack of credit, this passes by itself.
_USAGE_LIMIT = r"usage limit|hit your [\w -]{1,30} limit|exhausted your [\w ]{0,20}(quota|capacity)"
_BAD_REQUEST = (400, 413, 422)

# The ways in which option parsers refuse a command line. Some only print their usage.
_USAGE_ERROR = re.compile(
    r"(unknown|unrecogni[sz]ed|unexpected|invalid|no such) (option|flag|argument|(sub)?command)"
    r"|invalid value .* for '-|option '-.* is invalid",
    re.IGNORECASE,
)
_USAGE_TEXT = re.compile(r"\s*(usage:|(usage|options):?\s*$)", re.IGNORECASE)


def is_usage_error(line: str) -> bool:
    return bool(_USAGE_ERROR.search(line))


def is_usage_text(line: str) -> bool:
    return bool(_USAGE_TEXT.match(line))


def blames_schema(message: str) -> bool:
    return bool(re.search("schema|structured.output|response.format", message, re.IGNORECASE))


def is_usage_limit(message: str) -> bool:
    return bool(re.search(_USAGE_LIMIT, message, re.IGNORECASE))


def blames_provider(message: str, status: int | None, *, answered: bool) -> bool:
    """`answered`: the model has sent something in this turn, so the provider does serve it."""

    def says(words: str) -> bool:
        return bool(re.search(words, message, re.IGNORECASE))

    if says(_ACCOUNT) or says(_USAGE_LIMIT) or (status and status not in _BAD_REQUEST):
        return True
    if status == 413 or says(_TOO_LONG):
        return False
    return not answered or (not status and says(_OUTAGE))
