"""From scanners' reports to cells. A reader must confirm each report first."""

from hive.files import replace_text
from hive.session import Session
from hive.tool import Result, tool
from swarm.project.history import require_head

MAX_CHECKED = 60  # reports, in one scan
LABEL = "scan"
_PRIORITIES = {"high": 1, "medium": 2, "low": 3}


@tool("project scan", "people", slow=True)
def project_scan(session: Session, scanner: list[str] | None = None, dry_run: bool = False) -> Result:
    """Run the installed scanners, have each report checked, and file the real ones.

    It knows ruff, ESLint, go vet, Clippy, ShellCheck and ast-grep. It reads the last commit, but no tests.
    A report that was filed or dismissed is not checked again until its line changes. A security hole is
    shown and never filed, since the hive is shared.

    Args:
        scanner: Another scanner's command, which prints SARIF or `path:line: message`.
        dry_run: Show the confirmed faults, and file nothing.

    Example:
        swarm project scan --dry-run
    """
    from hive.tools import hive_create
    from swarm.api.costs import cost_of
    from swarm.executors.checkout import open_checkout_context
    from swarm.project.scanners import run_scanners
    from swarm.project.side_runs import run_job
    from swarm.records.sharing import for_hive

    store = session.store
    head = require_head(store.repo.root)
    with open_checkout_context(store) as context:
        ran, reports, warnings = run_scanners(context, head, scanner or [], session.cancelled)
    notes = store.repo.state_dir / "dismissed-reports"
    dismissed = set(notes.read_text().split()) if notes.exists() else set()
    labels = store.tables().execute("SELECT label FROM cell_labels WHERE label GLOB ?", (f"{LABEL}:*",))
    known = dismissed | {label.partition(":")[2] for (label,) in labels}
    new = [report for report in reports if report.id not in known]
    taken = new[:MAX_CHECKED]
    given = {"reports": [report._asdict() for report in taken]}
    values, cost = run_job(session, "scan", "Check the reports.", given, head) if taken else ({}, cost_of([]))
    verdicts = {
        verdict["id"].lower(): verdict for check in values.get("checks", ()) for verdict in check["verdicts"]
    }
    confirmed = []
    for report in taken:
        if not (verdict := verdicts[report.id])["real"]:
            dismissed.add(report.id)
            continue
        place = f"{report.file}:{report.line}"
        row: Result = {"id": None, "severity": verdict["severity"], "where": for_hive(place)}
        row["title"] = for_hive(" ".join(verdict["title"].split()), 200)
        if verdict["security"]:
            said = f"{place} may be a security hole, so it is not filed in the shared hive."
            warnings.append(f"{said} {for_hive(verdict['why'])}")
        elif not dry_run:
            said = f"{verdict['why']}\n\n{report.scanner}, at {place} of {head[:10]}: {report.message}"
            row["id"] = hive_create(
                session,
                row["title"],
                "bug",
                _PRIORITIES[verdict["severity"]],
                for_hive(said),
                labels=[LABEL, f"{LABEL}:{report.id}"],
            )["id"]
        confirmed.append(row)
    if not dry_run:
        replace_text(notes, "\n".join(sorted(dismissed)))
    return {
        "dry_run": dry_run,
        "scanners": ran,
        "confirmed": confirmed,
        "dismissed": len(taken) - len(confirmed),
        "known": len(reports) - len(new),
        "left": len(new) - len(taken),
        "warnings": warnings,
        **cost,
    }
