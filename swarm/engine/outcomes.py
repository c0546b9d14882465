"""Each way in which an attempt ends, and what becomes of its subtask. These run inside a transaction."""

from contextlib import suppress
from itertools import takewhile

from hive.errors import Refusal
from hive.tools import hive_close, hive_handoff
from mail.paths import Paths
from mail.tools import holds_of
from swarm.agents import FAULTS, Reply
from swarm.config import Config
from swarm.engine.attempt import Result
from swarm.engine.merge_queue import Verdict
from swarm.engine.moves import NO_EVIDENCE, end_attempt, move, put_back
from swarm.engine.reports import HANDOFF
from swarm.engine.scheduler import held_by
from swarm.judge.screening import guarded_patterns, in_scope, needs_a_person
from swarm.routing import Router
from swarm.runs.cells import for_hive
from swarm.runs.record import Record
from swarm.runs.state import Inquiry, Subtask, SubtaskStatus
from swarm.workspace.pool import Pool

PROVIDER_RETRIES = 3
REQUEUES = 2
MOST_LOST_HOSTS = 3  # in a row, under one subtask


class Outcomes:
    def __init__(self, record: Record, config: Config, router: Router, paths: Paths) -> None:
        self.record = record
        self.router = router
        self.paths = paths
        self.protected = config.protected

    def after_attempt(self, subtask: Subtask, result: Result) -> None:
        record, reply, report = self.record, result.reply, result.report
        if result.lost:
            self._lost(subtask, result.lost)
            return
        subtask.commit, subtask.conflicts = result.commit, result.conflicts
        subtask.saved = result.saved or subtask.saved
        subtask.by_hand = False
        if result.problem and not result.commit and reply.ending != "finished":  # it says where the work is
            record.warn(f"{subtask.id} ({subtask.title}): {result.problem}")
        for warning in result.warnings:
            record.warn(warning)
        reserved = holds_of(record.store, str(subtask.worker))
        subtask.also_held += [pattern for pattern in reserved if pattern not in held_by(subtask)]

        if reply.ending == "cancelled" or (reply.ending != "finished" and record.run.stopping):
            put_back(record, subtask, "cancelled")
        elif reply.limit:  # its account is paused, so it moves to another or waits
            put_back(record, subtask, "provider_fault")
        elif reply.ending in FAULTS:
            self._fault(subtask, reply)
        elif reply.ending == "silent" and not subtask.nudged:
            subtask.nudged, subtask.feedback = (
                True,
                "You went silent. Carry on, and avoid commands that hang.",
            )
            record.tell(f"{subtask.title}: its worker went silent, and is nudged.")
            put_back(record, subtask, "nudged")
        elif reply.ending != "finished":
            subtask.conversation = None  # a fresh worker replaces it
            self._send_back(subtask, reply.ending, f"{_ENDINGS[reply.ending]} {reply.detail}".strip())
        elif result.problem:
            self._send_back(subtask, "rejected", result.problem)
        elif report.status == "blocked":
            end_attempt(record, subtask, "blocked")
            subtask.extra_attempts += 1
            self._ask(subtask, "blocked", report.question)
        elif len(subtask.guidance) > subtask.guidance_given and not subtask.run:
            subtask.feedback = "The person wrote while you worked. Make sure that your work follows it."
            put_back(record, subtask, "steered")
        else:
            subtask.message, subtask.changed = result.message, result.changed
            subtask.summary, subtask.verification = report.summary, report.verification
            subtask.handoff = {key: getattr(report, key) for key in HANDOFF if getattr(report, key)}
            self._screen(subtask, result)

    def _screen(self, subtask: Subtask, result: Result) -> None:
        """Decide from the diff whether the work may join the merge queue."""
        record = self.record
        own = in_scope(self.paths, held_by(subtask), result.changed) if subtask.files else result.changed
        outside = sorted(set(result.changed) - set(own))
        uncalled = [f"keeps {path}, which merged work deleted or moved" for path in result.resurrected]
        is_last = subtask.attempts >= self._allowed(subtask)
        subtask.changed_tests = subtask.tests_allowed_by = ""

        if not result.changed and subtask.origin == "review":
            end_attempt(record, subtask, "declined")
            move(record, subtask, "skipped")
            record.warn(f"{subtask.title}: its worker changed nothing. {subtask.summary}")
            hive_close(
                record.session, subtask.id, for_hive(f"Its worker saw nothing to change. {subtask.summary}")
            )
        elif not result.changed:
            self._send_back(subtask, "no_change", "It changed no file.")
        elif outside:
            strays = ", ".join(outside[:20])
            said = f"It changed files outside its own: {strays}. Undo that, or reserve them first."
            self._send_back(subtask, "out_of_scope", said)
        elif set(uncalled) - set(subtask.warned) and not subtask.run and not is_last:
            subtask.warned += uncalled
            said = (
                f"It {'; '.join(uncalled)}. Undo that or, if the subtask needs it, say why in your summary."
            )
            self._send_back(subtask, "weakens_gates", said)
        else:
            subtask.warned = uncalled + [
                f"gives up its own change to {path} in a conflict" for path in result.given_up
            ]
            guarded = guarded_patterns(self.paths, self.protected, subtask.files)
            change = f"{result.commit}^", str(result.commit), result.changed
            if doubts := uncalled + needs_a_person(record.repo.root, self.paths, guarded, *change):
                see = f"See `swarm orchestrate diff {subtask.id}`."
                self._ask(subtask, "awaiting_approval", f"It {'; '.join(doubts)}. {see}")
            else:
                move(record, subtask, "merging")

    def after_merge(self, verdict: Verdict) -> None:
        record, run = self.record, self.record.run
        for position, gate in enumerate(verdict.gates):
            before, run.gates[position] = run.gates[position], gate
            gate.required = before.required  # a plan may have arrived meanwhile
            for test in gate.flaky_tests[len(before.flaky_tests) :][:5]:
                record.warn(f"`{test}` is flaky: it failed and then passed on the same commit.")
            if gate.not_run and gate.kind == "lint":
                record.warn(f"`{gate.command}` is not run, since {gate.not_run}.")
            elif before.green is None and gate.green is False:
                rule = "It must end green" if gate.required else "Only new failures will block a merge"
                what = ", ".join(gate.failing[:5]) or " ".join(gate.output.splitlines()[-4:])[-400:]
                when = "before any change" if run.head == run.base else "on the run's branch"
                record.warn(f"`{gate.command}` fails {when}. {rule}. {what}")
            elif gate.green and not before.green:
                record.tell(f"`{gate.command}` is green.")
        for judgement, allowed_by in verdict.judgements:
            run.evidence.add(judgement, allowed_by)
        for cell, commit in verdict.merged.items():
            run.head, run.landed = commit, None
            self._merged(record.subtasks[cell], commit)
        if rejection := verdict.rejection:
            subtask = record.subtasks[rejection.cell]
            if rejection.why == "unstable":
                self._unstable(subtask, rejection.said)
                return
            if rejection.why == "changed_tests":
                self._changed_tests(subtask, rejection.said)
                return
            self._send_back(subtask, rejection.why, rejection.said, rejection.conflicts)
            # Holding these, its next attempt cannot lose the same race again.
            subtask.also_held += [
                path for path in self._literal(rejection.conflicts) if path not in held_by(subtask)
            ]

    def _changed_tests(self, subtask: Subtask, tests: str) -> None:
        """Its worker is told once. After that a reviewer or a person must say yes."""
        said = f"It changes what existing tests expect. As they were, these do not pass on its code:\n{tests}"
        if not (subtask.run or subtask.was_told_of_tests or subtask.attempts >= self._allowed(subtask)):
            subtask.was_told_of_tests = True
            step = "Restore them and mend the code or, if the subtask needs this, say why in your summary."
            self._send_back(subtask, "changed_tests", f"{said}\n{step}")
            return
        subtask.changed_tests = said
        if subtask.run:
            ask_about_tests(self.record, subtask)
        else:
            self.record.run.inquiries.append(
                Inquiry(
                    kind="test review",
                    subtask=subtask.id,
                    head=subtask.commit,
                    about="\n\n".join([subtask.title, subtask.description, subtask.summary, said]),
                )
            )

    def _literal(self, paths: tuple[str, ...]) -> list[str]:
        kept = []
        for path in paths[:50]:
            with suppress(Refusal):
                kept += [] if path == "." else [self.paths.in_git(path)]
        return kept

    def _merged(self, subtask: Subtask, commit: str) -> None:
        record = self.record
        subtask.merged_as, subtask.feedback, subtask.question = commit, "", ""
        end_attempt(record, subtask, "merged")
        move(record, subtask, "merged")
        if subtask.handoff:
            notes = {key: list(map(for_hive, lines)) for key, lines in subtask.handoff.items()}
            hive_handoff(record.session, subtask.id, **notes)
        hive_close(
            record.session,
            subtask.id,
            for_hive(f"Merged into {record.run.branch} as {commit[:10]}. {subtask.summary}"),
        )
        self._record_final(subtask)
        for said in subtask.warned:
            record.warn(f"{subtask.id} ({subtask.title}) {said}.")
        record.tell(f"Merged {subtask.title} ({commit[:10]})")

    def _unstable(self, subtask: Subtask, said: str) -> None:
        subtask.requeued += 1
        self.record.warn(
            f"{said.partition(' failed on ')[0]} is flaky or broken: it also fails without the change."
        )
        if subtask.requeued > REQUEUES:
            subtask.requeued = 0
            self.record.run.stopping = "blocked"
            self.record.run.reason = (
                f"A gate now fails on a commit that it passed. Mend its environment. {said}"
            )

    def _allowed(self, subtask: Subtask) -> int:
        return self.record.run.pattern.attempts + subtask.extra_attempts

    def _send_back(self, subtask: Subtask, ending: str, said: str, conflicts: tuple[str, ...] = ()) -> None:
        record = self.record
        subtask.feedback, subtask.nudged = said, False
        end_attempt(record, subtask, ending, conflicts)
        record.tell(
            f"Attempt {subtask.attempts} at {subtask.title} failed: {said.splitlines()[0].rstrip(':')}"
        )
        if subtask.attempts >= self._allowed(subtask):
            move(record, subtask, "failed")
            self._record_final(subtask)
            return
        if subtask.tier and ending != "conflict" and (higher := self.router.next_tier(subtask.tier)):
            # The top tier is worth a person's attention only for the last attempt.
            is_last = subtask.attempts + 1 == self._allowed(subtask)
            if is_last or record.run.top_tier or not self.router.needs_consent(higher):
                subtask.tier, subtask.fallback = higher, 0
        move(record, subtask, "pending")

    def _fault(self, subtask: Subtask, reply: Reply) -> None:
        record, detail, is_clients = self.record, reply.detail, reply.ending == "client_fault"
        subtask.faults, subtask.fallback = subtask.faults + 1, subtask.fallback + 1
        agent = record.turns_of(subtask.id)[-1].agent
        trouble = "cannot run" if is_clients else "is not answering"
        record.tell(f"{subtask.title}: {agent} {trouble}. {detail[:200]}")
        put_back(record, subtask, reply.ending)
        if subtask.faults > PROVIDER_RETRIES:
            folder = Pool.of(record.repo).tree_of(record.run.id, subtask.worktree or 0)
            culprit = "The agent's client" if is_clients else "The model's provider"
            question = (
                f"{culprit} failed {subtask.faults} times: {detail[:300]}\n"
                "  You can `resume`, `skip`, abort with `cancel`, or take over: "
                f"edit in {folder}, then `swarm orchestrate submit {subtask.id}`."
            )
            self._ask(subtask, "blocked", question)

    def _lost(self, subtask: Subtask, host: str) -> None:
        record, turns = self.record, self.record.turns_of(subtask.id)
        spent = f" The ${turns[-1].cost_usd:.2f} that it had spent is counted." if turns[-1].cost_usd else ""
        record.tell(f"{subtask.title} was running on {host}, which is lost. It starts again.{spent}")
        put_back(record, subtask, "lost")
        in_a_row = len(list(takewhile(lambda turn: turn.ending == "lost", reversed(turns))))
        if in_a_row % MOST_LOST_HOSTS == 0:
            said = f"{in_a_row} hosts in a row were lost under it. It may exhaust their memory."
            self._ask(subtask, "blocked", f"{said} You can `retry` or `skip`.")

    def _ask(self, subtask: Subtask, status: SubtaskStatus, question: str) -> None:
        subtask.question = question
        move(self.record, subtask, status)
        self.record.tell(f"{subtask.id} ({subtask.title}) needs a person: {question}")

    def _record_final(self, subtask: Subtask) -> None:
        from learning.tools import SubtaskOutcome, record_subtask

        run, turns = self.record.run, self.record.turns_of(subtask.id)
        costs = [turn.cost_usd for turn in turns if turn.cost_usd is not None]
        outcome = SubtaskOutcome(
            run=run.id,
            epic=str(run.epic_id),
            cell=subtask.id,
            task=run.goal,
            title=subtask.title,
            success=subtask.status == "merged",
            evidence=subtask.origin == "plan" and turns[-1].agent is not None,
            seconds=sum(max((turn.ended or 0) - turn.started, 0) for turn in turns),
            errors=sum(turn.ending not in ("merged", *NO_EVIDENCE) for turn in turns),
            retries=max(sum(turn.ending not in NO_EVIDENCE for turn in turns) - 1, 0),
            strategy=run.strategy,
            patterns=run.patterns,
            cost_usd=sum(costs) if costs else None,
        )
        record_subtask(self.record.session, outcome)


def ask_about_tests(record: Record, subtask: Subtask, review: str = "") -> None:
    subtask.question = f"{subtask.changed_tests}\n{review}See `swarm orchestrate diff {subtask.id}`."
    move(record, subtask, "awaiting_approval")
    record.tell(f"{subtask.id} ({subtask.title}) needs a person: {subtask.question}")


_ENDINGS = {
    "failed": "",
    "timeout": "It ran out of time.",
    "silent": "It went silent again, and is replaced.",
    "over_budget": "It reached the budget for one attempt.",
}
