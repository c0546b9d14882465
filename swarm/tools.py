"""The swarm package's tools, which are also its library interface."""

from swarm.api.backlog import swarm_backlog
from swarm.api.candidates import swarm_candidates
from swarm.api.control import swarm_cancel, swarm_resume
from swarm.api.decomposition import swarm_decompose, swarm_validate_decomposition
from swarm.api.inspection import swarm_diff
from swarm.api.landing import swarm_land
from swarm.api.launch import swarm_run
from swarm.api.models import swarm_models
from swarm.api.purging import swarm_purge
from swarm.api.revision import swarm_revise
from swarm.api.status import swarm_plan, swarm_runs, swarm_status
from swarm.api.steering import swarm_answer, swarm_retry, swarm_skip, swarm_submit
from swarm.api.subagent_completion import swarm_complete
from swarm.api.subagent_review import swarm_review, swarm_review_feedback
from swarm.api.subagent_work import swarm_checkpoint, swarm_progress, swarm_recover, swarm_spawn_subtask
from swarm.api.workflows import swarm_workflows
from swarm.gateway.tokens import token_create, token_list, token_revoke
from swarm.project.archive import project_archive
from swarm.project.changelog import project_changelog
from swarm.project.checking import project_verify
from swarm.project.codebase import harvest_codebase
from swarm.project.committing import project_commit
from swarm.project.compressing import harvest_compress
from swarm.project.consuming import harvest_consume
from swarm.project.drafting import ideation_decomposition, ideation_draft, ideation_hive
from swarm.project.facts import project_detect
from swarm.project.harvesting import harvest_diff, harvest_journal, harvest_session
from swarm.project.ideas import ideation_answer, ideation_begin, ideation_question, ideation_status
from swarm.project.provision import project_provision, project_status
from swarm.project.release import project_release
from swarm.project.retrospect import project_retrospect
from swarm.project.review import project_converge, project_review
from swarm.project.scan import project_scan
from swarm.project.standup import project_standup
from swarm.skills import skills_list

__all__ = [
    "harvest_codebase",
    "harvest_compress",
    "harvest_consume",
    "harvest_diff",
    "harvest_journal",
    "harvest_session",
    "ideation_answer",
    "ideation_begin",
    "ideation_decomposition",
    "ideation_draft",
    "ideation_hive",
    "ideation_question",
    "ideation_status",
    "project_archive",
    "project_changelog",
    "project_commit",
    "project_converge",
    "project_detect",
    "project_provision",
    "project_release",
    "project_retrospect",
    "project_review",
    "project_scan",
    "project_standup",
    "project_status",
    "project_verify",
    "skills_list",
    "swarm_answer",
    "swarm_backlog",
    "swarm_cancel",
    "swarm_candidates",
    "swarm_checkpoint",
    "swarm_complete",
    "swarm_decompose",
    "swarm_diff",
    "swarm_land",
    "swarm_models",
    "swarm_plan",
    "swarm_progress",
    "swarm_purge",
    "swarm_recover",
    "swarm_resume",
    "swarm_retry",
    "swarm_review",
    "swarm_review_feedback",
    "swarm_revise",
    "swarm_run",
    "swarm_runs",
    "swarm_skip",
    "swarm_spawn_subtask",
    "swarm_status",
    "swarm_submit",
    "swarm_validate_decomposition",
    "swarm_workflows",
    "token_create",
    "token_list",
    "token_revoke",
]
