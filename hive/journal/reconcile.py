"""Making the database and the state branch hold the same operations.

One pass reads the heads that are new, then commits their union with what is unflushed. These facts, kept in
the database, let it skip what it has done before, and make it safe to kill at any point:

- `base`: the local commit whose operations are all in the database.
- `merged`: remote heads whose operations are all in `base` or unflushed.
- `taken`: remote heads that were read but are not merged yet.
- `refs`: the fingerprint of the refs, as of the last complete pass.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING

from hive.database import large_cache
from hive.errors import Refusal
from hive.git import git
from hive.journal import log, redaction, refs, segments
from hive.journal.interface import JournalStore
from hive.journal.remotes import sync_remotes
from hive.locks import locked
from hive.progress import OnProgress, progress_bar

if TYPE_CHECKING:
    from hive.journal.objects import Objects

COMMITS_PER_PACK = 250
SUBJECT_LENGTH = 60
TRIES = 10
UNSETTLED = "?"  # no fingerprint equals it, so the next process looks again


def branch_lock(store: JournalStore) -> AbstractContextManager[None]:
    """Take it before the database's write lock, never after."""
    return locked(store.repo.state_dir / "branch.lock")


def reconcile(
    store: JournalStore, *, remotes: Sequence[str] = (), repair: bool = False, rewrite: bool = False
) -> int:
    """Return how many operations arrived. The journal's tables must exist.

    Args:
        remotes: those whose state to take in. By default, the sync remotes.
        repair: read the whole journal again, and rebuild every index from it.
        rewrite: leave the local branch's history behind, and write its content again from the database.
    """
    arrived = 0
    with branch_lock(store), progress_bar() as report:
        for _ in range(TRIES):
            attempt = _Pass(store, report, remotes, repair, rewrite)
            is_done = attempt.run()
            arrived += attempt.arrived
            if is_done:
                return arrived
    raise Refusal("conflict", f"Another program keeps moving {refs.BRANCH}. Try again when it has finished.")


class _Pass:
    def __init__(
        self, store: JournalStore, report: OnProgress, remotes: Sequence[str], repair: bool, rewrite: bool
    ) -> None:
        self.store, self.repo, self.db = store, store.repo, store.db
        self.report, self.repair, self.rewrite = report, repair, rewrite
        self.marks = refs.fingerprint(self.repo)  # before the heads, so that a move in between shows later
        self.heads = refs.heads(self.repo)
        self.local = "" if rewrite else self.heads.local
        self.remote = self._admitted_heads(remotes)
        self.arrived = 0
        self.is_complete = True
        store.branch_fault = ""

    def _admitted_heads(self, remotes: Sequence[str]) -> list[str]:
        """A fetched fork has a state branch too, and what is merged once stays for good."""
        merged = {self.heads.local, *log.fact(self.db, "merged").split()}
        wanted = set()
        if not merged.issuperset(self.heads.remote.values()):  # else git need not be asked
            wanted = set(map(refs.tracking, remotes or sync_remotes(self.repo).names))
        admitted = (commit for ref, commit in self.heads.remote.items() if ref in wanted or commit in merged)
        return list(dict.fromkeys(admitted))

    def run(self) -> bool:
        """False if the branch moved under us."""
        since = self._trusted_base()
        known = {since, *log.fact(self.db, "merged").split()} if since else set()
        news = self._new_segments(since, known)
        if not (news or self.repair or log.has_unflushed(self.db) or (not since and log.latest_seq(self.db))):
            self._finish(self.local, [])
            return True

        from hive.journal.objects import NewerFormat, Objects

        with closing(Objects(self.repo, next(iter(self.heads.commits), ""))) as objects:
            try:
                eras = self._eras(objects, news)
            except NewerFormat as newer:
                # Commands go on from the database, so that a run can still be watched or cancelled.
                self.store.branch_fault = newer.message
                return True
            era = redaction.era(self.db)
            if news or not since or set(eras.values()) != {era}:
                era = self._take(news, eras, since)
            if self.heads.checked_out:
                self._finish_reading()
                return True
            parents = [commit for commit in eras if eras[commit] == era]
            flushed: list[str] = []
            tip = self._commit(objects, parents, news if since else {}, era, flushed)
        if tip != self.heads.local and not refs.move(self.repo, self.heads.local, tip):
            return False
        self._finish(tip, flushed)
        return True

    def _eras(self, objects: "Objects", news: dict[str, dict[str, str]]) -> dict[str, str]:
        """Of the local head and the new ones. A remote's head that we cannot read is left out of `news`."""
        from hive.journal.objects import ForeignBranch

        eras = {self.local: objects.era_of(self.local)} if self.local else {}
        for commit in [commit for commit in news if commit != self.local]:
            try:
                eras[commit] = objects.era_of(commit)
            except ForeignBranch as foreign:
                self.store.branch_fault = foreign.message
                self._leave_out(commit)
                del news[commit]
        return eras

    def _leave_out(self, commit: str) -> None:
        self.remote.remove(commit)
        self.is_complete = False

    def _trusted_base(self) -> str:
        """`base`, or "" if the branch may have lost operations: it was reset, deleted or rewritten."""
        base = log.fact(self.db, "base")
        if (
            self.repair
            or not (base and self.local)
            or set(log.fact(self.db, "taken").split()) - set(self.heads.commits)
        ):
            return ""
        if base == self.local:
            return base
        is_kept = (
            segments.exists(self.repo, base) and not segments.difference(self.repo, base, self.local).lost
        )
        return base if is_kept else ""

    def _new_segments(self, since: str, known: set[str]) -> dict[str, dict[str, str]]:
        """For each head that we have not merged, its segments that `since` lacks."""
        news = {}
        for commit in dict.fromkeys((self.local, *self.remote)):
            if not commit or commit in known:
                continue
            try:
                news[commit] = segments.difference(self.repo, since, commit).added
            except Refusal as refusal:
                if commit == self.local:
                    raise Refusal(
                        "git", f"{refs.BRANCH} cannot be read. Run `swarm doctor`. {refusal}"
                    ) from None
                # A blobless clone that is offline can still work with what it has.
                said = (
                    "Fetched changes cannot be read yet and are left out. Run `swarm hive sync` when online."
                )
                print(f"Warning: {said}", file=sys.stderr)
                self._leave_out(commit)
        return news

    def _take(self, news: dict[str, dict[str, str]], eras: dict[str, str], since: str) -> str:
        """Read the new heads into the database, and return the era that results."""
        db = self.db
        with large_cache(db), self.store.transaction():
            before, era_before = log.latest_seq(db), redaction.era(db)
            if not since:
                log.mark_all_unflushed(db)
            self._read(list(news.values()), repair=self.repair)
            self.arrived = log.latest_seq(db) - before
            era = self._mask(before, era_before)
            rebuild = era != era_before or self.repair
            if rebuild or self.arrived:
                self.store.index_arrivals(before, self.report, rebuild=rebuild)
            if any(found != era for found in eras.values()):
                # Some history still holds redacted text. What only it has must be written again, masked.
                log.mark_all_unflushed(db)
                clean = [commit for commit in eras if eras[commit] == era]
                self._read([segments.difference(self.repo, "", commit).added for commit in clean])
            taken = " ".join(commit for commit in news if commit != self.local)
            log.set_facts(db, base=self.local, taken=taken, **({} if since else {"merged": ""}))
        if era != era_before and before:
            redaction.wipe_free_space(db)
        return era

    def _mask(self, before: int, era_before: str) -> str:
        """Apply new redactions, extend them to what their authors had not seen, and return the era."""
        db = self.db
        if redaction.era(db) != era_before:
            for text in sorted(redaction.apply(db)):
                redaction.redact(self.store, text, "sync", before)
        elif self.repair:
            redaction.apply(db)
        if era_before and self.arrived:
            from hive.journal.fingerprints import recognise

            for text, id in recognise(db, before):
                redaction.redact(self.store, text, "sync", log.latest_seq(db), id)
        return redaction.era(db)

    def _read(self, found: list[dict[str, str]], *, repair: bool = False) -> None:
        if blobs := dict.fromkeys(blob for files in found for blob in files.values()):
            from hive.journal.intake import take

            take(self.db, self.repo, list(blobs), self.report, repair=repair)

    def _commit(
        self,
        objects: "Objects",
        parents: list[str],
        news: dict[str, dict[str, str]],
        era: str,
        flushed: list[str],
    ) -> str:
        """Commit the union of the parents and what is unflushed. Returns a parent if it holds all that."""
        first = parents[0] if parents else ""
        files = {} if first else objects.add_marker(era)
        for other in parents[1:]:
            is_known = first == self.local and other in news
            files |= news[other] if is_known else segments.difference(self.repo, first, other).added
        files |= objects.add_segments(self._unflushed(flushed))
        if not (first or flushed):
            return self.heads.local
        tree = objects.tree_of(first) if first else None
        tree = objects.add_tree(tree, files) if files or not tree else tree
        if len(parents) > 1:
            parents = git(self.repo.common_dir, "merge-base", "--independent", *parents).split()
        if len(parents) == 1 and objects.tree_of(parents[0]) == tree:
            return parents[0]
        return objects.add_commit(tree, parents, self._message(flushed))

    def _message(self, flushed: list[str]) -> str:
        changes = self.store.describe(flushed) if flushed else ["Merge another clone's changes"]
        if len(changes) == 1:
            return changes[0]
        return "\n".join([f"{changes[0][:SUBJECT_LENGTH]} (and more)", "", *changes])

    def _unflushed(self, ids: list[str]) -> Iterator[str]:
        for id, line in log.unflushed_lines(self.db):
            ids.append(id)
            yield line

    def _finish_reading(self) -> None:
        """The branch is checked out, so it stays where it is, and the merge waits for a later flush."""
        with self.store.transaction():
            log.set_facts(self.db, refs=UNSETTLED if log.fact(self.db, "taken") else self._marks())

    def _finish(self, tip: str, flushed: list[str]) -> None:
        if tip != self.heads.local:
            self.marks[0] = tip
        commits = int(log.fact(self.db, "commits") or 0) + bool(flushed)
        with self.store.transaction():
            log.mark_flushed(self.db, flushed)
            facts = {"base": tip, "merged": " ".join(self.remote), "taken": "", "refs": self._marks()}
            log.set_facts(self.db, **facts, commits=commits % COMMITS_PER_PACK)
        if commits == COMMITS_PER_PACK:
            from hive.journal.objects import pack

            pack(self.repo, tip)

    def _marks(self) -> str:
        return " ".join(self.marks) if self.is_complete else UNSETTLED
