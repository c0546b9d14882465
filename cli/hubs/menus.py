"""Every hub's menu as data, for the shell, the command line, the agent clients and the page."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cli.hubs.table import HUBS, MenuEntry, method_entry, pattern_entry
from hive.errors import Refusal

MIN_LIKENESS = 75  # of 100, for a misspelt word


class Item(NamedTuple):
    hub: str
    group: str
    name: str
    help: str
    asks: str  # the question for its argument, if it needs one

    @property
    def command(self) -> str:
        return f"{self.hub} {self.name}"


def menu(hub: str, *, own: bool = True) -> list[Item]:
    """In the order in which it is shown. With `own`, it ends with the person's own workflows."""
    groups = HUBS[hub].groups | _unlisted(hub, own)
    return [
        Item(hub, group, name, entry.help, entry.asks)
        for group, entries in groups.items()
        for name, entry in entries.items()
    ]


def _unlisted(hub: str, own: bool) -> dict[str, dict[str, MenuEntry]]:
    """A workflow file that the table does not name is in the menu too, under its own summary."""
    from hive.config import read_toml
    from hive.repo import Repo
    from swarm.project.method_runs import method_files
    from swarm.workflows.catalog import BUILT_IN, summaries, workflow_files

    listed = HUBS[hub].entries
    if hub == "ideation":
        files = {name: path for name, path in method_files().items() if name not in listed}
        return {
            "More methods": {name: method_entry(read_toml(path)["summary"]) for name, path in files.items()}
        }
    if hub != "orchestrate":
        return {}
    repo, built_in = None, workflow_files(None)
    with suppress(Refusal):  # outside a repository
        repo = Repo.find() if own else None
    groups: dict[str, dict[str, MenuEntry]] = {"More workflows": {}, "Your own": {}}
    for name, said in summaries(repo).items():
        is_ours = name in built_in and built_in[name].parent == BUILT_IN
        if name not in listed and (is_ours or own):
            groups["More workflows" if is_ours else "Your own"][name] = pattern_entry(said.removesuffix("."))
    return groups


def search(items: Sequence[Item], typed: str) -> list[Item]:
    """Those that match every word, best first. A match in the name outranks one in the description."""
    words = typed[:200].lower().split()
    ranks = {item: [_rank(item, word) for word in words] for item in items}
    found = {item: sum(filter(None, own)) for item, own in ranks.items() if None not in own}
    return sorted(found, key=found.__getitem__)


def _rank(item: Item, word: str) -> int | None:
    from rapidfuzz import fuzz

    name, letters = item.name, iter(item.name)
    about = f"{item.help} {item.group} {item.hub}".lower().replace(",", "").split()
    matches = (
        name == word,
        name.startswith(word),
        word in name,
        any(each.startswith(word) for each in about),
        all(letter in letters for letter in word),
        len(word) > 3 and any(fuzz.ratio(word, each) >= MIN_LIKENESS for each in (name, *about)),
    )
    return matches.index(True) if any(matches) else None
