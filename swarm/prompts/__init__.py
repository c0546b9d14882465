"""The prompts, as Jinja templates. A person's file of the same name replaces one."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from hive.config import user_file
from hive.errors import Refusal
from hive.files import read_text
from hive.repo import Repo

if TYPE_CHECKING:
    from jinja2 import Template

PROJECT_PROMPTS = Path(".swarm", "prompts")
CONSTITUTION = Path(".swarm", "constitution.md")
MAX_TEMPLATE_BYTES = 200_000
MAX_SECTION = 6000
_ROLES = ("planner", "worker", "reviewer", "test_reviewer", "ask")
_BUILT_IN = Path(__file__).parent


def render(repo: Repo, name: str, **values: object) -> str:
    from jinja2 import TemplateError

    from swarm.prompts.bounded import budget

    path = _path_of(repo, name)
    try:
        with budget():
            text = _compiled(read_text(path, MAX_TEMPLATE_BYTES)).render(values)
    except (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise Refusal("invalid", f"The prompt {path} has a fault: {error}. Fix it, or delete it.") from None
    if name in _ROLES and (rules := _constitution(repo)):
        opening, _, rest = text.partition("\n\n")
        text = f"{opening}\n\n{rules}{rest}"
    return text.strip().encode(errors="replace").decode() + "\n"


def _constitution(repo: Repo) -> str:
    """It is added by code, so that a person's own prompts carry it too."""
    text = read_text(path, MAX_TEMPLATE_BYTES) if (path := repo.root / CONSTITUTION).is_file() else ""
    rules = re.sub(r"<!--(?:(?!<!--).)*?-->", "", text).replace("\r\n", "\n")
    return section("This project's rules, which all work must keep", rules, MAX_TEMPLATE_BYTES)


def check_overrides(repo: Repo) -> None:
    """Refuse a run whose prompts could not be made, before it spends anything."""
    from jinja2 import TemplateSyntaxError

    _constitution(repo)
    for path in (_path_of(repo, each.stem) for each in _BUILT_IN.glob("*.md")):
        if path.parent == _BUILT_IN:
            continue
        if not (source := read_text(path, MAX_TEMPLATE_BYTES)).strip():
            raise Refusal("invalid", f"The prompt {path} is empty. Write it, or delete it.")
        try:
            _compiled(source)
        except TemplateSyntaxError as error:
            raise Refusal(
                "invalid", f"{path}, line {error.lineno}: {error.message} Fix it, or delete it."
            ) from None


def section(title: str, body: str | Sequence[str], limit: int = MAX_SECTION) -> str:
    """A heading over a text or a list, cut in the middle if it is long. Nothing, if it is empty."""
    text = body if isinstance(body, str) else "\n".join(f"- {line}" for line in body)
    if len(text) > limit:
        text = f"{text[: limit // 3]}\n[...]\n{text[-limit * 2 // 3 :]}"
    return text.strip() and f"## {title}\n{text.strip()}\n\n"


def without_echo(answer: str, prompt: str) -> str:
    """Some tools print their prompt. Neither that, nor an example in it, is their answer."""
    answer = answer.replace(prompt.strip(), "")
    for example in re.findall(r'^\{"\w+": .*\.\.\..*$', prompt, re.MULTILINE):
        answer = answer.replace(example, "")
    return answer.strip()


def _path_of(repo: Repo, name: str) -> Path:
    folders = (repo.root / PROJECT_PROMPTS, user_file().parent / "prompts", _BUILT_IN)
    return next(path for folder in folders if (path := folder / f"{name}.md").is_file())


@cache
def _compiled(source: str) -> "Template":
    from swarm.prompts.bounded import BoundedEnvironment, budget

    with budget():
        return BoundedEnvironment().from_string(source, {"section": section})
