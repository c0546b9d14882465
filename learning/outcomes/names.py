"""When two names mean the same pattern.

Letters alone mislead: "split by file" is closer to "don't split by file" than to "splitting by files". So two
names merge only if they share an outline, which holds all that could reverse the meaning: negations, numbers,
word order and how each word starts. Within an outline, rapidfuzz forgives typing slips.
"""

import re
import unicodedata

_FILLER = frozenset(("a", "an", "the", "do", "does", "with", "by", "per", "of"))
_NEGATIONS = frozenset(("no", "not", "never", "without", "dont", "doesnt", "avoid", "non"))
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_REVERSING = re.compile(r"(?:less|ful|in|out|on|off|up|down)$")  # stateless, checkout, rollup
_SHORTEST_WITH_SLIP = 6  # shorter words that differ by a letter are other words: "mock" and "lock"


def key_of(name: str) -> str:
    """The name without its case, punctuation, filler and word endings."""
    plain = re.sub("['\u2019]", "", unicodedata.normalize("NFKC", name).casefold())
    parts = re.findall(r"[^\W_]+[+#]*|[<>!=]+", plain)
    # A last "a" is a label, as in "plan A".
    kept = [part for part in parts[:-1] if part not in _FILLER] + parts[-1:]
    return " ".join("not" if part in _NEGATIONS else _stem(part) for part in kept) or plain.strip()


def _stem(word: str) -> str:
    stem = _ENDING.sub("", word)
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] and stem[-1] in "bdgmnprt" else stem


def outline_of(key: str) -> str:
    return " ".join(
        f"{word[:3]}*{''.join(_REVERSING.findall(word))}" if word.isalpha() and len(word) > 3 else word
        for word in key.split()
    )


def is_slip(key: str, other: str) -> bool:
    """Whether two keys with one outline differ only as a typing slip or a spelling would."""
    from rapidfuzz.distance import OSA

    return all(
        ours == theirs
        or (max(len(ours), len(theirs)) >= _SHORTEST_WITH_SLIP and OSA.distance(ours, theirs) <= 1)
        for ours, theirs in zip(key.split(), other.split(), strict=True)
    )
