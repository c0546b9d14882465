"""What a person has told a task. Each piece is stored as the text that its agent reads."""

_ASKED = "You asked: "
_ANSWER = "\n  Answer: "


def with_question(question: str, answer: str) -> str:
    return f"{_ASKED}{question}{_ANSWER}{answer}"


def split(words: str) -> tuple[str, str]:
    """The question and its answer. The question is "" if the person wrote unasked."""
    if not words.startswith(_ASKED):
        return "", words
    question, _, answer = words.removeprefix(_ASKED).rpartition(_ANSWER)
    return question, answer


def for_others(words: str) -> str:
    """As it is told to an agent that did not ask."""
    question, answer = split(words)
    return f"Asked: {question}{_ANSWER}{answer}" if question else words
