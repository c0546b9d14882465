"""What mail adds to an agent's call of any tool."""

from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.tool import Result, Tool
from mail.agents import check_in
from mail.messages.delivery import notice_for


def call_as_agent(session: Session, tool: Tool, arguments: dict[str, Any]) -> Result:
    """The call is a heartbeat, its reply mentions unread mail, and closing a last claim ends the holds."""
    store, name = session.store, check_in(session)
    agent = session.acting_as(name)
    closes = tool.closes and tool.closes(arguments)
    try:
        result = _closing(agent, tool, arguments) if closes else tool.function(agent, **arguments)
    except Refusal as refusal:
        if notice := notice_for(store, name):
            raise RefusalWithNotice(refusal, notice) from None
        raise
    notice = notice_for(store, name)
    return result | {"notice": notice} if notice else result


def _closing(session: Session, tool: Tool, arguments: dict[str, Any]) -> Result:
    from hive.cells.leases import has_claims
    from mail.reservations import holds

    store, name = session.store, session.name
    with store.transaction():
        was_working = has_claims(store, name)
        result = tool.function(session, **arguments)
        ended = holds.held_by(store, name) if was_working and not has_claims(store, name) else []
        holds.drop(store, ended)
    return result | {"released": [hold.pattern for hold in ended]} if ended else result


class RefusalWithNotice(Refusal):
    def __init__(self, refusal: Refusal, notice: str) -> None:
        super().__init__(refusal.code, refusal.message, **refusal.details)
        self.notice = notice

    def __str__(self) -> str:
        return f"{self.message}\n{self.notice}"

    def as_json(self) -> dict[str, object]:
        return super().as_json() | {"notice": self.notice}
