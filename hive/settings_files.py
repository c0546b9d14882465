"""Finding names and values in the ignored settings files that a workspace gets, whatever their format."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

MAX_SETTINGS_BYTES = 5_000_000  # a run refuses to copy a larger file

_KEY_ENDINGS = (".key", ".pem", ".p8")
_ENDINGS = (
    *(".json", ".jsonc", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".properties", ".tfvars"),
    *(".npmrc", ".pypirc", "credentials", *_KEY_ENDINGS),
)
_PAIR = r"""(?<![\w.-])([\w.-]+)["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'{\[]\S*))"""
_PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"


def is_settings_file(path: str) -> bool:
    return path.lower().endswith(_ENDINGS)


def read_settings(path: Path) -> Iterator[tuple[str, str]]:
    """A pattern, unlike a parser, also reads a file that has comments or a fault."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        # UTF-16 has a zero beside each ASCII character.
        text = file.read(MAX_SETTINGS_BYTES).replace("\0", "")
    yield from (("private key", key) for key in re.findall(_PRIVATE_KEY, text))
    if path.name.lower().endswith(_KEY_ENDINGS):
        if len(text.split()) == 1:  # as in Rails' master.key
            yield "KEY", text
        return
    for name, *values in dict.fromkeys(re.findall(_PAIR, text)):
        value = "".join(values)
        # In such files a "key" is often only a name, and a "password" the label of a field.
        if " " not in value and (name.lower() != "key" or len(value) >= 32):
            yield name, value
