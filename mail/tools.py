"""The mail package's tools, which are also its library interface."""

from mail.messages.delivery import notice_for, take_unread
from mail.messages.finding import swarmmail_pending, swarmmail_search, swarmmail_thread
from mail.messages.pruning import swarmmail_prune
from mail.messages.reading import swarmmail_ack, swarmmail_inbox, swarmmail_read_message, swarmmail_wait
from mail.messages.sending import swarmmail_reply, swarmmail_send
from mail.presence import retire, swarmmail_agents, swarmmail_init
from mail.reservations.holds import holds_of
from mail.reservations.releasing import (
    release_exactly,
    swarmmail_force_release,
    swarmmail_holds,
    swarmmail_release,
)
from mail.reservations.reserving import reserve_exactly, swarmmail_reserve

__all__ = [
    "holds_of",
    "notice_for",
    "release_exactly",
    "reserve_exactly",
    "retire",
    "swarmmail_ack",
    "swarmmail_agents",
    "swarmmail_force_release",
    "swarmmail_holds",
    "swarmmail_inbox",
    "swarmmail_init",
    "swarmmail_pending",
    "swarmmail_prune",
    "swarmmail_read_message",
    "swarmmail_release",
    "swarmmail_reply",
    "swarmmail_reserve",
    "swarmmail_search",
    "swarmmail_send",
    "swarmmail_thread",
    "swarmmail_wait",
    "take_unread",
]
