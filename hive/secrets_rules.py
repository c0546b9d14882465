"""Telling a secret from a setting, by a variable's name and the shape of its value.

Every command that writes runs this over its environment, so the common cases need no regular expression.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from hive.credentials import find_credentials

MIN_LENGTH = 6
MIN_WORD_LENGTH = 8  # of a value that is one plain word or number, which other text may hold by chance
MIN_RANDOM_LENGTH = 20

_SECRET_ENDINGS = (
    *("PASSWORD", "PASSWD", "PASSPHRASE", "PASSCODE", "SECRET", "TOKEN", "CREDENTIAL", "APIKEY"),
    *("ACCESSKEY", "ACCOUNTKEY", "AUTHKEY", "PRIVATEKEY", "SECRETKEY", "DBPASS", "AUTHORIZATION"),
)
_SECRET_WORDS = {"KEY", "PASS", "PWD", "PW", "PAT", "SALT", "PEPPER", "SIG", "JWT", "MNEMONIC", "CRED"}
# In TOKEN_URL or KEY_FILE the last word says that the value is about a secret, and is not one.
_SETTING_WORDS = {
    *("ALG", "ALGO", "ALGORITHM", "AUDIENCE", "BACKEND", "BUCKET", "CMD", "COMMAND", "COMMIT", "DIGEST"),
    *("DIR", "DOMAIN", "EMAIL", "ENABLED", "ENDPOINT", "EXPIRATION", "EXPIRE", "EXPIRY", "FIELD", "FILE"),
    *("HEADER", "HELPER", "HOST", "ID", "IN", "ISSUER", "LENGTH", "LIFETIME", "LIMIT", "METHOD", "MODE"),
    *("MODEL", "NAME", "PATH", "POLICY", "PORT", "PREFIX", "PROVIDER", "REF", "REGION", "REVISION", "SCOPE"),
    *("SECOND", "SHA", "SIZE", "SOCK", "STORE", "TABLE", "TIMEOUT", "TTL", "TYPE", "URI", "URL", "USER"),
    *("USERNAME", "VERSION", "ADDRESS", "CHECKSUM", "SHA256"),
}
_PUBLIC_WORDS = {"PUBLIC", "PUBLISHABLE"}
_OTHER_KEYS = {"CACHE", "CONFIG", "FOREIGN", "PARTITION", "PROJECT", "ROUTING", "SORT"}  # as in CACHE_KEY
_COMMON_VALUES = {
    *("anything", "database", "development", "disabled", "optional", "localhost", "minioadmin", "password"),
    *("postgres", "postgresql", "production", "rabbitmq", "required", "undefined", "username", "whatever"),
    *("api-key", "api_key", "lm-studio", "not-needed", "not-set", "127.0.0.1", "0.0.0.0"),
}
_PLACEHOLDER = (
    r"(?i)your[-_ ].*|(?:change|replace)[-_ ]?(?:me|this|it)|placeholder|\[?redacted]?|<.*>|[\w-]*x{6}"
)
_REFERENCE = r"\$\{.*}|\$\(.*\)|\$[A-Z_]+"
_PATH = r"(?:~|\.{0,2})/[\w./ @-]*|[A-Z]:\\.*|[\w./-]+\.(?:json|pem|key|p8|p12|txt|ya?ml)"
_URL_USER = r"://([^\s:/@]*)(?::(\S{0,500}))?@[^\s@]*(?:\s|$)"
_PAIR = r"""(?:^|[\s?&;,{])["']?([\w-]+)(?:=|["']: ?["'])([^\s&;,"']+)"""


def secrets_in(name: str, value: str, *, in_file: bool = False) -> Iterator[str]:
    """The value if it is a secret, or those parts of it that are. None of them holds a line end."""
    value = value.strip()
    if len(value) < MIN_LENGTH or name in ("PWD", "OLDPWD", "PATH", "LS_COLORS"):
        return
    words = [word.removesuffix("S") if word[-2:] != "SS" else word for word in _words(name)]
    if _PUBLIC_WORDS.intersection(words) and "SECRET" not in words:
        return
    is_setting = words[-1] in _SETTING_WORDS
    is_named = not is_setting and _names_a_secret(words)
    if "\n" in value or "PRIVATE KEY-----" in value:
        if is_named or "PRIVATE KEY" in value:
            # A key is printed with real line ends or with `\n`, and often indented.
            for line in map(str.strip, value.replace("\\n", "\n").splitlines()):
                if len(line) >= MIN_WORD_LENGTH and "-----" not in line:
                    yield from _parts(line, in_file) if '"' in line else [line]
        return
    if "://" in value or value[0] == "{":
        yield from _parts(value, in_file)
    elif is_named:
        if is_random(value) or (_could_be_password(value) and not re.fullmatch(_PATH, value)):
            yield value
            if "," in value or " " in value:  # a list of keys, or "Bearer ..."
                yield from filter(is_random, value.replace(",", " ").split())
    # The environment is full of hexadecimal ids, such as the commit that CI is building.
    elif not is_setting and (is_random(value) or (in_file and is_long_hex(value))):
        yield value
    elif "=" in value:
        yield from _parts(value, in_file)
    if in_file or (len(value) >= MIN_RANDOM_LENGTH and value[0] != "/"):
        yield from (found for _, found in find_credentials(value) if in_file or value.endswith(found))


def _words(name: str) -> list[str]:
    if not name.isupper():
        name = "".join(f"_{b}" if a.islower() and b.isupper() else b for a, b in pairwise(f" {name}"))
    return name.upper().replace("-", "_").replace(".", "_").split("_")


def _names_a_secret(words: list[str]) -> bool:
    words = [word.rstrip("0123456789") for word in words]
    if any(word.endswith(_SECRET_ENDINGS) for word in words) or words[-1] == "AUTH":
        return True
    return bool(_SECRET_WORDS.intersection(words)) and not _OTHER_KEYS.intersection(words)


def _parts(value: str, in_file: bool) -> Iterator[str]:
    """The secrets inside a URL, a connection string or a JSON object."""
    if "@" in value:
        from urllib.parse import unquote

        for address in re.split(r",(?=[\w+]+://)", value):
            for user, password in re.findall(_URL_USER, address):
                if _could_be_password(password):
                    yield from (password, unquote(password))
                elif is_random(user) or is_long_hex(user):
                    yield user
    if in_file and "://" in value:  # a webhook's address ends in its key
        last = value.rpartition("/")[2]
        yield from filter(is_random, [last])
    if "=" in value or '"' in value:
        for name, part in re.findall(_PAIR, value):
            if part != value and _names_a_secret(_words(name)):
                yield from secrets_in(name, part)


def _could_be_password(value: str) -> bool:
    is_plain = value.isdecimal() or (value.isalpha() and (value[1:].islower() or value.isupper()))
    return (
        len(value) >= (MIN_WORD_LENGTH if is_plain else MIN_LENGTH)
        and len(set(value)) > 2
        and value.lower() not in _COMMON_VALUES
        and not re.fullmatch(_PLACEHOLDER, value)
        and not re.fullmatch(_REFERENCE, value)
    )


def is_random(value: str) -> bool:
    """Whether it switches between capitals, small letters and digits more often than a name or path does."""
    if len(value) < MIN_RANDOM_LENGTH or value.islower() or value.isupper():
        return False
    kinds = [c.isupper() + 2 * c.islower() + 3 * c.isdigit() for c in value]
    if 3 not in kinds or any(not kind and c not in "+/=_-.:" for kind, c in zip(kinds, value, strict=True)):
        return False
    return sum(a != b for a, b in pairwise(kinds) if a and b) > 0.36 * len(value)


def is_long_hex(value: str) -> bool:
    return len(value) >= 32 and len(set(value)) > 6 and not value.lower().strip("0123456789abcdef")
