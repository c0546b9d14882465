"""The report as a page, and as Markdown. In both, every value is escaped unless a template says otherwise."""

import base64
import hashlib
import re
from datetime import date, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from cli.report import graph
from cli.views.swarm import cost
from hive.cells.graph import for_mermaid
from hive.tool import Result
from learning.money import dollars
from learning.reporting.sections import standing
from learning.times import duration

TEMPLATES = Path(__file__).with_name("templates")
MARK = "<!-- swarm report: the next one replaces this file -->"
CURVE_WIDTH, CURVE_HEIGHT = 270, 64
_TONES = {
    "good": ("completed", "merged", "done", "closed", "proven", "verified", "met", "helpful"),
    "busy": ("running", "merging", "in_progress", "in_review", "established", "waiting"),
    "warn": ("blocked", "awaiting_approval", "over_budget", "interrupted", "unverified", "paused", "minor"),
    "bad": ("failed", "sent back", "deprecated", "unmet", "blocking", "harmful"),
}


def _tone(status: str) -> str:
    return next((tone for tone, statuses in _TONES.items() if status in statuses), "idle")


def _local(at: float | str) -> datetime:
    return (datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at)).astimezone()


def _moment(at: float | str) -> str:
    return f"{_local(at):%Y-%m-%d %H:%M %Z}"


def _recent_moment(at: float | str) -> str:
    """For a page that is read as it is made."""
    when = _local(at)
    return f"{when:%H:%M}" if when.date() == date.today() else f"{when:%Y-%m-%d %H:%M}"


def _with_code(message: str) -> Markup:
    """One of our own messages, in which commands stand between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def _line(curve: list[Result], kind: str, projected: bool) -> str:
    """The points of an SVG line. The projection starts where the past ends."""
    top = max(max(point["helpful"], point["harmful"]) for point in curve) or 1
    today = sum(not point["projected"] for point in curve) - 1
    step = CURVE_WIDTH / (len(curve) - 1)
    points = [f"{n * step:.1f},{CURVE_HEIGHT * (1 - point[kind] / top):.1f}" for n, point in enumerate(curve)]
    return " ".join(points[today:] if projected else points[: today + 1])


def _spark(curve: list[Result], kind: str) -> str:
    top = max(max(point["helpful"], point["harmful"]) for point in curve) or 1
    return "".join("▁▂▃▄▅▆▇█"[round(7 * point[kind] / top)] for point in curve[::3])


def _markdown_text(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    return re.sub(r"[\\`*_\[\]<>|&~$#!]|(?<=\w):(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(str(value).split()))


def make_environment(live_templates: Path | None = None, **options: Any) -> Environment:
    """With the live page's templates, the shared ones gain links and forms."""
    environment = Environment(
        loader=FileSystemLoader([*filter(None, [live_templates]), TEMPLATES]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    environment.filters |= {
        "code": _with_code,
        "cost": cost,
        "count": "{:,}".format,
        "dollars": dollars,
        "duration": duration,
        "edge_path": graph.edge_path,
        "line": _line,
        "mermaid": lambda text: Markup(for_mermaid(text)),
        "moment": _recent_moment if live_templates else _moment,
        "spark": _spark,
        "standing": standing,
        "tone": _tone,
        "words": lambda status: status.replace("_", " "),
    }
    environment.globals |= {
        "mark": Markup(MARK),
        "live": bool(live_templates),
        "node": (graph.WIDTH, graph.HEIGHT),
        "plot": (CURVE_WIDTH, CURVE_HEIGHT),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def as_html(report: Result) -> str:
    shared, own, script = (
        (TEMPLATES / name).read_text(encoding="utf-8") for name in ("shared.css", "page.css", "page.js")
    )
    # The page's policy lets this script run, and nothing else.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = make_environment(autoescape=True)
    body = environment.get_template("cell_body.html")
    bodies = {id: body.render(cell=cell) for id, cell in report["details"].items()}
    return environment.get_template("page.html").render(
        report, bodies=bodies, style=Markup(shared + own), script=Markup(script), digest=digest
    )


def as_markdown(report: Result) -> str:
    text = make_environment(finalize=_markdown_text).get_template("report.md").render(report)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
