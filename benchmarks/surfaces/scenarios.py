"""For each tool, a function that prepares one call and gives its arguments. A generator tidies up after."""

import json
import uuid

from benchmarks.harness import run
from benchmarks.hive import DICE, WORDS, title, words
from benchmarks.learning.speed import task
from hive import tools as hive
from learning import tools as learn
from mail import tools as mail
from swarm import tools as swarm
from swarm.records.record import Record


def unique():
    return f"n{uuid.uuid4().hex[:12]}"


def nothing(_):
    return {}


def any_cell(p):
    return {"id": p.cell()}


def any_epic(p):
    return {"id": DICE.choice(p.epics)}


def claiming(p):
    p.new_cell()  # so that the ready work never runs out
    yield {}
    for cell in hive.claims_of(p.session.store, p.session.name):
        hive.hive_close(p.session, cell["id"], "Done")


def syncing(p):
    p.new_cell()
    return {}


def unlinking(p):
    target = p.cell()
    return {"id": p.new_cell(depends_on=[target]), "target": target}


HIVE = {
    "hive_create": lambda p: {"title": title(), "description": words(25), "parent_id": DICE.choice(p.epics)},
    "hive_create_epic": lambda p: {"epic_title": title(), "subtasks": p.plan()["subtasks"][:5]},
    "hive_comment": lambda p: any_cell(p) | {"text": words(20)},
    "hive_handoff": lambda p: any_cell(p) | {"decided": [words(10)], "remaining": [words(10)]},
    **dict.fromkeys(("hive_show", "hive_history", "hive_why"), any_cell),
    **dict.fromkeys(("hive_tree", "hive_graph"), any_epic),
    "hive_query": lambda p: {"text": words(1), "status": "open"},
    **dict.fromkeys(("hive_ready", "hive_blocked", "hive_stats", "hive_conflicts"), nothing),
    "hive_start": claiming,
    "hive_close": lambda p: {"id": p.claimed_cell(), "reason": "Done"},
    "hive_release": lambda p: {"id": p.claimed_cell()},
    "hive_reopen": lambda p: {"id": hive.hive_close(p.session, p.new_cell(), "Done")["id"]},
    "hive_delete": lambda p: {"id": p.new_cell()},
    "hive_update": lambda p: any_cell(p) | {"title": title(), "add_labels": ["seen"]},
    "hive_link": lambda p: {"id": p.new_cell(), "target": p.cell()},
    "hive_unlink": unlinking,
    "hive_defer": lambda p: {"id": p.new_cell(), "until": "2w"},
    "hive_import": lambda p: {"file": p.file({"id": f"x-{unique()}", "title": title()} for _ in range(10))},
    **dict.fromkeys(("hive_status", "hive_list", "hive_board"), nothing),
    "hive_sync": syncing,
}


def reserving(p):
    yield {"paths": [f"src/{unique()}.py", "src/part1/new*.py"]}
    mail.swarmmail_release(p.session)


def releasing(p):
    mail.swarmmail_reserve(p.session, [f"src/{unique()}.py"])
    return {}


def forcing(p):
    paths = [f"src/{unique()}.py"]
    mail.swarmmail_reserve(p.other, paths)
    return {"paths": paths}


def in_thread(p):
    thread = unique()
    for _ in range(5):
        p.message(thread_id=thread)
    return {"thread_id": thread}


MAIL = {
    "swarmmail_init": lambda p: {"task_description": title()},
    "swarmmail_send": lambda p: {"to": [p.other.name], "subject": words(5), "body": words(40)},
    "swarmmail_reply": lambda p: {"message_id": p.message(), "body": words(40)},
    "swarmmail_search": lambda p: {"query": words(1)},
    "swarmmail_thread": in_thread,
    "swarmmail_read_message": lambda p: {"message_id": p.message()},
    "swarmmail_ack": lambda p: {"message_id": p.message(ack_required=True)},
    **dict.fromkeys(("swarmmail_inbox", "swarmmail_wait", "swarmmail_pending", "swarmmail_agents"), nothing),
    "swarmmail_prune": nothing,
    "swarmmail_reserve": reserving,
    "swarmmail_release": releasing,
    "swarmmail_force_release": forcing,
    "swarmmail_holds": lambda p: {"paths": ["src/part1"]},
}


def verdict(_):
    return {"pattern": f"way number {DICE.randrange(2)}", "reason": words(5)}


def resetting(p):
    said = verdict(p)
    learn.learning_promote(p.session, **said)
    return said


def forgetting(p):
    name = unique()
    learn.swarm_record_outcome(p.session, True, 9_000, patterns=[name])
    return {"pattern": name, "reason": words(5)}


LEARNING = {
    "memory_store": lambda p: {"information": words(40)},
    **dict.fromkeys(("memory_get", "memory_validate", "memory_remove"), lambda p: {"id": p.memory()}),
    **dict.fromkeys(("memory_find", "conversations_find"), lambda p: {"query": f"{words(2)} {WORDS[50]}"}),
    **dict.fromkeys(("memory_list", "memory_prune", "memory_export", "conversations_index"), nothing),
    "memory_import": lambda p: {"file": p.file({"information": words(40)} for _ in range(10))},
    "swarm_record_outcome": lambda p: {"success": True, "duration_ms": 9_000, "task": task()},
    "learning_advise": lambda p: {"task": task()},
    "learning_report": nothing,
    "learning_explain": lambda p: {"pattern": "file-based"},
    **dict.fromkeys(("learning_promote", "learning_deprecate"), verdict),
    "learning_reset": resetting,
    "learning_forget": forgetting,
}


def at_work(**arguments):
    """On a claimed cell whose file has changed."""

    def scenario(p):
        path = p.root / f"{unique()}.txt"
        cell = p.claimed_cell(files=[path.name])
        path.write_text(words(40))
        yield {"bead_id": cell} | arguments
        path.unlink()
        if hive.get_cell(p.session.store, cell)["status"] != "closed":
            hive.hive_close(p.session, cell, "Done")

    return scenario


def under_review(p):
    return {"bead_id": hive.hive_start(p.other, p.new_cell())["id"], "status": "approved"}


def stopped(p):
    return {"run": p.stopped_run}


def completed(p):
    return {"run": p.completed_run}


def steering(**arguments):
    def scenario(p):
        record = Record(p.session.store, p.stopped_run)
        with record.editing():
            subtask = next(iter(record.subtasks.values()))
            subtask.status = "blocked"
        return {"subtask": subtask.id} | arguments

    return scenario


def launching(arguments):
    """The call returns at once. Its runner must end before anything else is timed."""

    def scenario(p):
        yield arguments(p)
        assert swarm.swarm_status(p.session, wait_seconds=45)["status"] == "completed"

    return scenario


def one_cell_backlog(p):
    label = unique()
    p.new_cell(labels=[label])
    yield {"label": label}
    assert swarm.swarm_status(p.session, "backlog", wait_seconds=45)["counts"]["in_review"] == 1


def landing(p):
    before = run(p.root, "git", "rev-parse", "HEAD").strip()
    yield completed(p)
    run(p.root, "git", "reset", "-q", "--hard", before)


def reviewing(p):
    (p.root / ".git/hive/review.json").unlink(missing_ok=True)  # or the reviewers would not be asked again
    return {}


def committing(p):
    (p.root / "staged").write_text(words(40))
    run(p.root, "git", "add", "staged")
    yield {}
    run(p.root, "git", "reset", "-q", "--hard", "HEAD~")


def cutting_release(p):
    yield {"version": "1.0.0", "since": "HEAD~"}
    run(p.root, "git", "branch", "-qD", "release/1.0.0")


def mapping(p):
    yield {"paths": [str(p.root)]}
    (p.root / "AGENTS.md").unlink()


def idea(p, answers=0):
    name = swarm.ideation_begin(p.session, f"{unique()} {title()}")["name"]
    for _ in range(answers):
        swarm.ideation_answer(p.session, name, [title()])
    return {"name": name}


SWARM = {
    "token_create": lambda p: {"name": unique()},
    "token_revoke": lambda p: {"token": swarm.token_create(p.session, unique())["id"]},
    **dict.fromkeys(("token_list", "skills_list", "swarm_models", "ideation_status"), nothing),
    "swarm_spawn_subtask": lambda p: {"bead_id": p.new_cell(files=[f"{unique()}.txt"])},
    "swarm_progress": at_work(message="Half done", progress_percent=50),
    "swarm_checkpoint": at_work(message="Half done"),
    **dict.fromkeys(("swarm_recover", "swarm_review"), at_work()),
    "swarm_review_feedback": under_review,
    "swarm_complete": at_work(summary="Done"),
    "swarm_decompose": lambda p: {"task": task()},
    "swarm_validate_decomposition": lambda p: {"response": json.dumps(p.plan())},
    "swarm_run": launching(lambda p: {"plan": p.short_plan()}),
    "swarm_backlog": one_cell_backlog,
    "swarm_resume": launching(lambda p: {"run": p.new_run(p.short_plan())}),
    "swarm_revise": launching(lambda p: {"run": p.finish_run(), "text": "Write more notes"}),
    **dict.fromkeys(("swarm_status", "swarm_plan", "swarm_cancel"), stopped),
    "swarm_runs": nothing,
    "swarm_workflows": lambda p: {"name": "best-of"},
    "swarm_candidates": stopped,
    **dict.fromkeys(("swarm_answer", "swarm_retry", "swarm_skip"), steering(text="Use the other table")),
    "swarm_submit": steering(),
    "swarm_purge": lambda p: {"run": p.new_run(p.short_plan()), "force": True},
    "swarm_diff": lambda p: {"subtask": p.completed_run},
    "swarm_land": landing,
    **dict.fromkeys(("project_retrospect", "harvest_session"), completed),
    **dict.fromkeys(("project_review", "project_converge"), reviewing),
    **dict.fromkeys(("project_detect", "project_provision", "project_status"), nothing),
    **dict.fromkeys(("project_verify", "project_standup", "project_archive", "harvest_diff"), nothing),
    "project_commit": committing,
    "project_changelog": lambda p: {"since": "HEAD~", "dry_run": True},
    "project_release": cutting_release,
    "project_scan": lambda p: {"scanner": [f"echo agent.sh:1: {unique()}"]},
    "harvest_codebase": mapping,
    "harvest_compress": lambda p: {"dry_run": True},
    "harvest_journal": completed,
    "harvest_consume": lambda p: {"file": p.file([{"text": words(40)} for _ in range(20)])},
    "ideation_begin": lambda p: {"idea": title()},
    "ideation_question": idea,
    "ideation_answer": lambda p: idea(p) | {"items": [words(10)]},
    "ideation_draft": lambda p: idea(p, 5),
    "ideation_hive": lambda p: {"name": swarm.ideation_draft(p.session, **idea(p, 5))["name"]},
    "ideation_decomposition": lambda p: {"task": f"{unique()} {task()}"},
}

SCENARIOS = HIVE | MAIL | LEARNING | SWARM
