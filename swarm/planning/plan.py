"""The shape of a plan."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

MAX_SUBTASKS = 1000
MAX_BYTES = 4_000_000


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _strategy(name: str) -> str:
    from learning.tools import STRATEGIES

    spelled = "-".join(name.lower().replace("_", " ").split())
    if spelled not in STRATEGIES:
        raise ValueError(f"use one of {', '.join(STRATEGIES)}")
    return spelled


Title = Annotated[str, StringConstraints(min_length=1, max_length=500)]
Text = Annotated[str, StringConstraints(max_length=50_000, pattern=r"^[^\x00]*$")]
Lines = Annotated[list[Text], BeforeValidator(_as_list), Field(max_length=1000)]
# A blank command would always pass, and so make any result "verified".
Commands = Annotated[Lines, AfterValidator(lambda commands: list(dict.fromkeys(filter(None, commands))))]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Epic(Part):
    title: Title
    description: Text = ""


class PlannedSubtask(Part):
    title: Title
    description: Text = Field("", description="All that a worker who sees nothing else needs to know.")
    files: Lines = Field([], description="Paths or globs that it may create, change or delete, tests too.")
    shared: Lines = Field([], description="Files that it only adds to, as others may at the same time.")
    dependencies: Annotated[list[int], BeforeValidator(_as_list)] = Field(
        [], description="0-based indexes of the subtasks that must merge first."
    )
    estimated_complexity: int = Field(3, ge=1, le=5)
    category: Title | None = Field(None, description="quick, deep, visual or writing.")
    batch: int | None = Field(None, ge=0, description="A milestone. Higher ones wait for lower ones.")
    skills: Lines = Field([], max_length=5, description="Names of skills that its worker needs.")
    changes_tests: bool = Field(
        False, description="True if existing tests must expect something else, or go."
    )
    verify: Text | None = None
    run: Text | None = None


class Plan(Part):
    epic: Annotated[
        Epic, BeforeValidator(lambda value: {"title": value} if isinstance(value, str) else value)
    ]
    strategy: Annotated[str, AfterValidator(_strategy)] | None = None
    patterns: Lines = Field([], description="Short names for how you split it, such as 'interface first'.")
    acceptance: Lines = Field([], description="What must be true when the whole task is done.")
    gates: Commands = Field([], description="Those of the project's gates that are red and must end green.")
    subtasks: list[PlannedSubtask] = Field(min_length=1, max_length=MAX_SUBTASKS)

    def commands(self) -> list[str]:
        """Every shell command in it."""
        own = (command for subtask in self.subtasks for command in (subtask.run, subtask.verify))
        return list(dict.fromkeys(filter(None, (*self.gates, *own))))

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


KEYS = (*Plan.model_fields, *PlannedSubtask.model_fields)


def planner_schema() -> dict[str, Any]:
    """The schema without shell commands, which would make the run wait for a person's approval."""
    schema = Plan.model_json_schema()
    for key in ("run", "verify"):
        del schema["$defs"]["PlannedSubtask"]["properties"][key]
    return dict(trimmed(schema))


def trimmed(schema: Any, *, names: bool = False) -> Any:
    """A JSON Schema without the keywords that tell a model nothing."""
    if isinstance(schema, list):
        return [trimmed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    noise = () if names else ("title", "default", "pattern", "maxLength", "minLength", "maxItems")
    return {key: trimmed(part, names=key == "properties") for key, part in schema.items() if key not in noise}
