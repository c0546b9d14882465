"""Mail and reservations."""

from cli.report.gather import mail_threads, reservations
from cli.ui.reader import Page, Query, Reader
from hive.tool import Result
from mail.messages import records

MAX_MESSAGES = 200
MAX_UNREAD = 20


def unread_mail(reader: Reader) -> list[Result]:
    """The mail tools would record that the person was here, and a page changes nothing."""
    return list(map(records.header, records.unread(reader.store, reader.session.name, MAX_UNREAD)))


def mailbox(reader: Reader, query: Query) -> Page:
    if thread := query.get("thread"):
        test, values = "thread_id = :thread", {"thread": thread}
    elif text := query.get("text", "").strip():
        test, values = "instr(lower(sender || ' ' || subject || ' ' || body), lower(:text))", {"text": text}
    else:
        test, values = "1", {}
    data = {
        "mail": mail_threads(reader.store, test, values, MAX_MESSAGES),
        "unread": unread_mail(reader),
        "holds": reservations(reader.store),
    }
    return Page("mail.html", data)
