"""What runs have cost, and what was learned from them."""

from cli.report.gather import lessons, spending
from cli.ui.reader import Page, Query, Reader
from learning.reporting.sections import sections_of, summary_of
from learning.tools import learning_explain
from swarm.model.attempt import Attempt
from swarm.records.encoding import SCHEMA, load

MAX_EVIDENCE = 100


def report(reader: Reader, query: Query) -> Page:
    rows = reader.store.tables(SCHEMA).execute("SELECT state FROM run_attempts")
    learned = lessons(reader.session)
    data = {
        "cost": spending(reader.store, [load(Attempt, text) for (text,) in rows]),
        "learning": learned,
        "summary": summary_of(learned | {"total": 0})[1:],  # the first line is among the figures
        "sections": sections_of(learned | {"patterns": []}),
    }
    return Page("learning.html", data)


def pattern(reader: Reader, query: Query) -> Page:
    found = learning_explain(reader.session, query.get("name", ""), limit=MAX_EVIDENCE)
    return Page("pattern.html", {"pattern": found})
