"""Just enough of the shell's grammar to list the commands of a script, and tell which can run alone."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from swarm.judge.discovery.tree import join

MAX_WORD = 10_000  # characters
MAX_WORDS = 500  # in one command

# Stands for a value that only running the project's tools could tell. It reads as an unknown variable.
UNKNOWN = "${_unknown_}"
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)

_SUBSTITUTION = r"\$\((?>[^()]|\((?>[^()]|\([^()]*+\))*+\))*+\)|`[^`]*+`"
_TOKEN = re.compile(
    rf"""\#[^\n]*|(?P<operator>&&|\|\||;;|&(?!>)|[;|()\n])
    |(?P<word>(?>\\.|'[^']*+'|"(?>\\.|{_SUBSTITUTION}|[^"\\])*+"|{_SUBSTITUTION}|\$\{{[^}}]{{0,200}}+\}}
    |[<>]&|&>|[^\s;&|()'"`])++)|(?P<unpaired>['"`])""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(r"""'[^']*'|"\$\{?[@*]\}?"|\$([A-Za-z_]\w*|[@*])|\$\{(\w+|[@*])(?::?-([^{}]*))?\}""")
_UNRESOLVED = re.compile(r"\$(?!\{?(?:PWD|HOME|PATH|PYTHONPATH|NODE_OPTIONS|GOFLAGS)\b)\{?[\w@*?#]")
_QUOTED = re.compile(r"""\\(.)|'([^']*+)'|"((?>\\.|[^"\\])*+)\"""", re.DOTALL)
_FALLBACK = re.compile(r"\s*(?:(?P<true>true|:|exit 0)(?!\w)|(?P<exit>(?:[({][^\n]{0,200})?exit))")
_OPENING = {"if", "for", "while", "until", "case", "{"}
_CLOSING = {"fi", "done", "esac", "}"}
_KEYWORDS = _OPENING | _CLOSING | {"then", "else", "elif", "do", "!", "function"}


@dataclass(frozen=True)
class ShellCommand:
    words: tuple[str, ...]  # as written, with their quotes
    folder: str
    variables: Mapping[str, str]  # those exported to it, as shell words
    is_clear: bool  # whether we know its folder, and it reads from no pipe
    loops: frozenset[str] = frozenset()  # the variables of the script's `for` loops
    is_conditional: bool = False
    is_piped: bool = False  # whether its output goes to another command
    hides_status: bool = False  # whether a later command gives the exit code, as in `a; b`
    is_ignored: bool = False  # whether it is meant to be free to fail, as in `a || true`

    @property
    def is_plain(self) -> bool:
        """Whether running it alone does what it does in the script."""
        return self.is_clear and not self.is_conditional and not self.is_piped


def unquote(word: str) -> str:
    return _QUOTED.sub(
        lambda found: found[1] or found[2] or re.sub(r'\\([$`"\\])', r"\1", found[3] or ""), word
    )


def words_of(text: str) -> list[str]:
    return [token["word"] for token in _TOKEN.finditer(text) if token["word"]]


def is_resolved(word: str) -> bool:
    return UNKNOWN not in word and not _UNRESOLVED.search(re.sub(r"'[^']*'", "", word))


def commands(
    text: str, folder: str, variables: Mapping[str, str], arguments: str = ""
) -> Iterator[ShellCommand]:
    """`arguments` is what "$@" stands for."""
    exported, known = dict(variables), {**variables, "@": arguments, "*": arguments}
    depth, lost = 0, "<<" in text  # The lines of a here-document would pass for commands.
    outer_folders: list[str] = []
    loops = frozenset(re.findall(r"\bfor +(\w+)", text))
    for before, words, after in _split(text):
        lost = lost or after == "unpaired"
        if before == "(":
            outer_folders.append(folder)
        elif before == ")" and outer_folders:
            folder = outer_folders.pop()
        while words and words[0] in _KEYWORDS:
            keyword = words.pop(0)
            depth = max(0, depth + (keyword in _OPENING) - (keyword in _CLOSING))
            before = (
                "|" if keyword == "!" else before
            )  # Like a pipe, it makes the command mean something else.
            if keyword in ("for", "case", "function"):
                words = []
        words = [part for word in words for part in _expanded(word, known)]
        if len(words) > MAX_WORDS:
            words = [UNKNOWN]
        if not words or (before, words) == ("||", ["true"]):
            continue
        for inner in re.findall(_SUBSTITUTION, " ".join(words)):
            for nested in commands(inner.strip("`").removeprefix("$"), folder, {}):
                yield ShellCommand(nested.words, nested.folder, {}, is_clear=False, is_ignored=True)
        is_export = words[0] == "export"
        assigned = [ASSIGNMENT.fullmatch(word) for word in words[is_export:]]
        if is_export or all(assigned):
            for name, value in (each.groups() for each in assigned if each):
                # A value that is set under a condition is the exception, if there is a usual one.
                if not depth or name not in known:
                    known[name] = UNKNOWN if depth else value
                if is_export or name in exported:
                    exported[name] = known[name]
        elif words[0] in ("cd", "pushd"):
            folder = join(folder, unquote(words[-1]))[:1000]
            lost = lost or bool(depth) or len(words) != 2 or bool(re.search(r"^(\.\.|/)|[$`~]|-$", folder))
        else:
            is_conditional = bool(depth) or "||" in (before, after)
            yield ShellCommand(
                tuple(words),
                folder,
                dict(exported),
                is_clear=not lost and before != "|" and after != "&",
                loops=loops,
                is_conditional=is_conditional,
                is_piped=after == "|",
                hides_status=after == ";",
                is_ignored=after == "|| true" or (is_conditional and words[0] in ("[", "[[", "test")),
            )
            lost = lost or words[0] == "popd"


def _split(text: str) -> Iterator[tuple[str, list[str], str]]:
    """Each run of words, with the operators on either side of it."""
    before, words = "", list[str]()
    text = text.replace("\\\n", " ")
    for token in _TOKEN.finditer(text):
        if token["word"]:
            words.append(token["word"] if len(token["word"]) < MAX_WORD else UNKNOWN)
        elif token["unpaired"]:
            yield before, words, "unpaired"
            before, words = "", []
        elif (operator := token["operator"]) and (words or operator != "\n" or before in ("(", ")")):
            fallback = _FALLBACK.match(text, token.end()) if operator == "||" else None
            yield before, words, f"|| {fallback.lastgroup}" if fallback else operator
            before, words = operator, []
    yield before, words, ""


def _expanded(word: str, known: Mapping[str, str]) -> list[str]:
    def value(found: re.Match[str]) -> str:
        if found[0].startswith('"'):
            return known["@"]
        name = found[1] or found[2]
        if name in ("@", "*"):
            return known[name]
        if name not in known:
            return found[0] if found[3] is None else found[3]
        plain = unquote(known[name])
        # A value that holds the shell's own syntax would mean something else once it is pasted in.
        return plain if re.fullmatch(r"[\w@%+=:,./* -]*", plain) and len(plain) < MAX_WORD else found[0]

    if "$" not in word:
        return [word]
    expanded = _VARIABLE.sub(value, word)
    if len(expanded) > MAX_WORD:
        return [UNKNOWN]
    return [expanded] if ASSIGNMENT.match(word) else words_of(expanded)
