"""The HTTP status of a refusal, for the tools' server and the live page."""

STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "too_large": 413,
    "misdirected": 421,
    "too_many": 429,
}
