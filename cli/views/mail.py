"""How the mail tools' results look to people."""

from cli.output import one_line, table
from hive.tool import Result
from mail.wording import count

_HEADERS = ["id", "from", "importance", "sent_at", "subject"]


def swarmmail_init(result: Result) -> str:
    return f"Registered {result['agent_name']}. Act under that name with --as, or set SWARM_AGENT."


def swarmmail_agents(result: Result) -> str:
    rows = []
    for agent in result["agents"]:
        more = agent["holds_total"] - len(agent["holds"])
        rows.append(agent | {"holds": [*agent["holds"], f"+{more}"]} if more else agent)
    columns = ["name", "status", "last_seen", "unread", "cells", "holds", "task"]
    return _page(rows, columns, "Nobody is here.", result, "--offset")


def swarmmail_send(result: Result) -> str:
    if result.get("duplicate"):
        return f"Already sent, as message {result['message_id']}."
    offline = f" Offline: {one_line(result['offline'])}." if "offline" in result else ""
    recipients = count(result["recipients"], "recipient")
    return f"Sent message {result['message_id']} to {recipients}, in {result['thread_id']}.{offline}"


def swarmmail_inbox(result: Result) -> str:
    listed = _page(result["messages"], _HEADERS, "No unread mail.", result, "--cursor")
    hint = f"\n{result['total']:,} unread. Read one with `swarm mail read ID`. {result.get('note', '')}"
    return listed + (hint.rstrip() if result["messages"] else "")


def swarmmail_read_message(result: Result) -> str:
    labels = {"from": "From", "to": "To", "sent_at": "Sent", "subject": "Subject", "thread_id": "Thread"}
    labels |= {"importance": "Importance", "awaiting_ack": "Awaiting ack", "note": "Note"}
    lines = [f"{label}: {text}" for key, label in labels.items() if (text := one_line(result.get(key)))]
    return "\n".join([*lines, "", _quote(result["body"])]).rstrip()


def swarmmail_ack(result: Result) -> str:
    return f"Acknowledged message {result['acknowledged']}."


def swarmmail_search(result: Result) -> str:
    return _page(result["messages"], [*_HEADERS, "thread_id"], "No message matches.", result, "--cursor")


def swarmmail_thread(result: Result) -> str:
    parts = [
        f"{one['id']}  {one['from']}  {one['sent_at']}  {one['subject']}\n{_quote(one['body'])}"
        for one in result["messages"]
    ]
    return "\n\n".join([*parts, result.get("note", "")]).rstrip() + _more(result, "--cursor")


def swarmmail_pending(result: Result) -> str:
    columns = ["id", "from", "awaiting_ack", "subject"]
    return _page(result["messages"], columns, "Nobody owes an acknowledgement.", result, "--cursor")


def swarmmail_reserve(result: Result) -> str:
    return f"{result['agent_name']} holds {one_line(result['granted'])} until {result['expires_at']}."


def swarmmail_release(result: Result) -> str:
    kept = f" Still held: {one_line(result['still_held'])}." if "still_held" in result else ""
    return f"Released {one_line(result['released']) or 'nothing'}.{kept}"


def swarmmail_force_release(result: Result) -> str:
    told = f"Released {count(result['total'], 'hold')} and told each holder."
    return f"{table(result['released'], ['holder', 'pattern', 'reason'])}\n{told}"


def swarmmail_holds(result: Result) -> str:
    columns = ["holder", "pattern", "exclusive", "expires_at", "reason"]
    waiting = [f"{one['agent']} waits for {one_line(one['paths'])}." for one in result["waiting"]]
    return "\n".join([_page(result["holds"], columns, "Nothing is held.", result, "--offset"), *waiting])


swarmmail_reply = swarmmail_send
swarmmail_wait = swarmmail_inbox


def _page(rows: list[Result], columns: list[str], empty: str, result: Result, option: str) -> str:
    return table(rows, columns) + _more(result, option) if rows else empty


def _more(result: Result, option: str) -> str:
    return f"\nMore: {option} {result['next']}" if result["next"] else ""


def _quote(body: str) -> str:
    return "\n".join(f"> {line}" for line in body.splitlines())
