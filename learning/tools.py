"""The learning package's tools, which are also its library interface."""

from learning.choosing.advice import Advice, advise, choose_strategy, learning_advise
from learning.choosing.tiers import choose_tier
from learning.kinds import STRATEGIES
from learning.memory.conversations import conversations_find, conversations_index
from learning.memory.notes import memory_prune, memory_remove, memory_store, memory_validate
from learning.memory.search import memories_for, memory_find, memory_get, memory_list
from learning.memory.transfer import memory_export, memory_import
from learning.outcomes.by_hand import swarm_record_outcome
from learning.outcomes.record import (
    AttemptOutcome,
    RunOutcome,
    SubtaskOutcome,
    record_attempt,
    record_fate,
    record_run,
    record_subtask,
)
from learning.outcomes.shape import shape_patterns
from learning.outcomes.verdicts import learning_deprecate, learning_forget, learning_promote, learning_reset
from learning.reporting.explain import learning_explain
from learning.reporting.report import learning_report, report_data
from learning.repository.coupling import plan_warnings
from learning.repository.ranking import suggest_files
from learning.repository.sharing import usually_shared

__all__ = [
    "STRATEGIES",
    "Advice",
    "AttemptOutcome",
    "RunOutcome",
    "SubtaskOutcome",
    "advise",
    "choose_strategy",
    "choose_tier",
    "conversations_find",
    "conversations_index",
    "learning_advise",
    "learning_deprecate",
    "learning_explain",
    "learning_forget",
    "learning_promote",
    "learning_report",
    "learning_reset",
    "memories_for",
    "memory_export",
    "memory_find",
    "memory_get",
    "memory_import",
    "memory_list",
    "memory_prune",
    "memory_remove",
    "memory_store",
    "memory_validate",
    "plan_warnings",
    "record_attempt",
    "record_fate",
    "record_run",
    "record_subtask",
    "report_data",
    "shape_patterns",
    "suggest_files",
    "swarm_record_outcome",
    "usually_shared",
]
