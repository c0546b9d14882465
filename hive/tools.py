"""The hive package's tools, which are also its library interface."""

from hive.cells.board import hive_board
from hive.cells.conflicts import hive_conflicts
from hive.cells.create import NewSubtask, hive_create, hive_create_epic
from hive.cells.graph import hive_graph, hive_tree
from hive.cells.landing.noticing import notice_landings
from hive.cells.landing.prerequisites import prerequisites_of, stackable, why_missing
from hive.cells.landing.review import CodeInReview, close_landed, put_in_review, reopen
from hive.cells.leases import claims_of, renew_claims
from hive.cells.listing import hive_blocked, hive_list, hive_query, hive_ready, hive_stats
from hive.cells.lookup import children_of, get_cell, resolve_id, workers_of
from hive.cells.notes import hive_comment, hive_handoff
from hive.cells.ownership import assign, end_ownership, owner_of, take_ownership
from hive.cells.show import hive_history, hive_show, hive_why
from hive.cells.status import claim_stacked, hive_close, hive_delete, hive_release, hive_reopen, hive_start
from hive.cells.update import hive_defer, hive_link, hive_unlink, hive_update
from hive.exchange.exporting import export_lines
from hive.exchange.importing import hive_import
from hive.redact import hive_redact
from hive.sync import hive_sync
from hive.unshared import hive_status

__all__ = [
    "CodeInReview",
    "NewSubtask",
    "assign",
    "children_of",
    "claim_stacked",
    "claims_of",
    "close_landed",
    "end_ownership",
    "export_lines",
    "get_cell",
    "hive_blocked",
    "hive_board",
    "hive_close",
    "hive_comment",
    "hive_conflicts",
    "hive_create",
    "hive_create_epic",
    "hive_defer",
    "hive_delete",
    "hive_graph",
    "hive_handoff",
    "hive_history",
    "hive_import",
    "hive_link",
    "hive_list",
    "hive_query",
    "hive_ready",
    "hive_redact",
    "hive_release",
    "hive_reopen",
    "hive_show",
    "hive_start",
    "hive_stats",
    "hive_status",
    "hive_sync",
    "hive_tree",
    "hive_unlink",
    "hive_update",
    "hive_why",
    "notice_landings",
    "owner_of",
    "prerequisites_of",
    "put_in_review",
    "renew_claims",
    "reopen",
    "resolve_id",
    "stackable",
    "take_ownership",
    "why_missing",
    "workers_of",
]
