"""Keeping credentials off the state branch, which is pushed and never forgets."""

import re
from collections.abc import Iterator

from hive.errors import Refusal

MASK = "[redacted]"
UNKNOWN_KIND = "a password or key"

_START = r"(?<![A-Za-z0-9])"
_NAMED = (
    r"(?i:(?:secret|password|passwd|token|(?:api|access|account|private|secret)[_ -]?key)"
    r"[\\\"'`]{0,2}(?: {0,8}[:=] {0,8}| is )|--(?:token|password|api-key) |authorization: (?:basic|token) )"
    r"[\\\"'`]{0,2}"
)

# What it is, lower-case words without which the pattern cannot match, and the pattern. Group 1 is the secret.
_KINDS = (
    (
        "a private key",
        ("private key",),
        r"PRIVATE KEY(?: BLOCK)?-----\s++(?:[\w-]++: .*+\s++){0,3}([\w+/=]{40,}(?:\s++[\w+/=]+)*)",
    ),
    ("an AWS key", ("akia", "asia"), _START + r"(A[KS]IA[A-Z2-7]{16})\b"),
    ("a GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), _START + r"(gh[pousr]_[A-Za-z0-9]{36,})"),
    ("a GitHub token", ("github_pat_",), r"(github_pat_\w{50,})"),
    ("a GitLab token", ("glpat-",), r"(glpat-[\w-]{20,})"),
    (
        "a model provider's key",
        ("sk-",),
        _START + r"(sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,}))",
    ),
    ("a Slack token", ("xox",), r"(xox[abeprs]-\d{6,}-[\w-]{16,})"),
    ("a Slack webhook", ("hooks.slack.com",), r"hooks\.slack\.com/services/\w+/\w+/(\w{24})"),
    ("a Google key", ("aiza",), _START + r"(AIza[\w-]{35})"),
    ("a Stripe key", ("k_live_",), r"([rs]k_live_[A-Za-z0-9]{20,})"),
    ("an access token", ("npm_", "hf_"), _START + r"((?:npm|hf)_[A-Za-z0-9]{34,})"),
    ("a PyPI token", ("pypi-age",), r"(pypi-AgE[\w-]{50,})"),
    ("a signed web token", (".eyj",), r"(?<![\w-])(eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,})"),
    ("a password in a URL", ("://",), r"://[^\s:/@\"]{0,64}:((?=[^\s@]{0,99}\d)[\w%!*+=.~^-]{10,200})@"),
    (
        UNKNOWN_KIND,
        ("secret", "passw", "token", "key", "bearer ", "basic "),
        rf"(?:{_NAMED}|Bearer )([0-9a-f]{{32,}}+\b|"
        r"(?=[\w+/-]{0,40}\d)(?=[\w+/-]{0,40}[A-Z])(?=[\w+/-]{0,40}[a-z])"
        r"(?=[\w+/-]{0,40}?[A-Za-z0-9]{12})[\w+/-]{20,}+=*)(?![(.]\w)",
    ),
)
_PLACEHOLDER = r"(?i)example|placeholder|redacted|changeme|password|dummy|your[_-]|xxxxxx"
_MIN_DISTINCT = 8


def _find(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    lower = text.lower()
    for name, hints, pattern in _KINDS:
        for hint in hints:
            if hint in lower:
                for found in re.finditer(pattern, text):
                    if len(set(found[1])) >= _MIN_DISTINCT and not re.search(_PLACEHOLDER, found[1][:200]):
                        yield name, found
                break


def find_credentials(text: str) -> Iterator[tuple[str, str]]:
    """What each one looks like, and its text."""
    return ((name, found[1]) for name, found in _find(text))


def suspect_lines(data: bytes) -> bytes:
    """The lines that could hold a credential, found many times faster than the patterns would run.

    Every kind has twenty of a token's characters in a row, or else the `@` of a URL.
    """
    if b"PRIVATE KEY" in data:  # its pattern spans lines
        return data
    token = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+/-"
    shape = data.translate(bytes.maketrans(token, b"a" * len(token))) + b"\n"
    lines = []
    for sign in (b"a" * 20, b"@"):
        end = 0
        while (at := shape.find(sign, end)) >= 0:
            end = shape.find(b"\n", at)
            lines.append(data[shape.rfind(b"\n", 0, at) + 1 : end])
    return b"\n".join(lines)


def refuse_credentials(text: str) -> None:
    for name, found in _find(text):
        raise Refusal(
            "invalid",
            f"The text holds what looks like {name} ({found[1][:4]}…), and it would be shared through git. "
            "Take it out, or name the variable that holds it, and try again.",
        )


def scrub(text: str) -> str:
    """The text with each credential replaced by `[redacted]`."""
    pieces, done = [], 0
    for start, end in sorted(found.span(1) for _, found in _find(text)):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:]
