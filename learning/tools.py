"""The learning package's tools, which are also its library interface."""

from learning.choosing.advice import Advice, advise, choose_strategy
from learning.choosing.tiers import choose_tier
from learning.kinds import STRATEGIES
from learning.memory.notes import memory_prune, memory_remove, memory_store, memory_validate
from learning.memory.search import memories_for, memory_find, memory_get, memory_list
from learning.outcomes.record import (
    AttemptOutcome,
    SubtaskOutcome,
    record_attempt,
    record_subtask,
    swarm_record_outcome,
)
from learning.outcomes.shape import shape_patterns
from learning.repository.coupling import plan_warnings
from learning.repository.ranking import suggest_files

__all__ = [
    "STRATEGIES",
    "Advice",
    "AttemptOutcome",
    "SubtaskOutcome",
    "advise",
    "choose_strategy",
    "choose_tier",
    "memories_for",
    "memory_find",
    "memory_get",
    "memory_list",
    "memory_prune",
    "memory_remove",
    "memory_store",
    "memory_validate",
    "plan_warnings",
    "record_attempt",
    "record_subtask",
    "shape_patterns",
    "suggest_files",
    "swarm_record_outcome",
]
