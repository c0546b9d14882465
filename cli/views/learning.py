"""How the learning tools' results look to people."""

import json

from cli.output import fields, table
from hive.tool import Result
from learning.reporting.sections import sections_of, standing, summary_of


def learning_report(result: Result) -> str:
    if "markdown" in result:
        return str(result["markdown"])
    blocks = ["\n".join(summary_of(result)), "\n".join(result["warnings"])]
    blocks += [f"{title}\n{table(rows, list(rows[0]))}" for title, rows in sections_of(result)]
    return "\n\n".join(filter(None, blocks))


def learning_explain(result: Result) -> str:
    blocks = [f"{result['name']}: {standing(result)}\n{result['why']}"]
    blocks += [table(rows, list(rows[0])) for rows in (result["verdicts"], result["evidence"]) if rows]
    return "\n\n".join(blocks) + _next_page(result)


def learning_advise(result: Result) -> str:
    files = "\n- ".join(["Files that it is likely to touch:", *result["suggested_files"]])
    return f"{result['text']}\n\n{files}" if result["suggested_files"] else str(result["text"])


def memory_store(result: Result) -> str:
    close = (
        f" It is close to {result['similar']}: remove that if this replaces it."
        if "similar" in result
        else ""
    )
    return f"Stored {result['id']}.{close}"


def memory_find(result: Result) -> str:
    return _found([_memory(each) for each in result["results"]], result, "No memory matches.")


def memory_get(result: Result) -> str:
    return f"{_memory(result)}\nCreated {result['created']}, last validated {result['validated']}."


def memory_list(result: Result) -> str:
    shown = [_memory(each) for each in result["results"]]
    return _found(shown, result, "No memories. `swarm memory store` adds one.") + _next_page(result)


def memory_prune(result: Result) -> str:
    return fields(result) if result["faded"] else "No memory has faded."


def memory_export(result: Result) -> str:
    # A blank rather than nothing, which would put "Done." into the file.
    return "\n".join(json.dumps(memory) for memory in result["memories"]) or " "


def conversations_index(result: Result) -> str:
    if "deleted" in result:
        return "The index is deleted."
    rows = result["clients"]
    return table(rows, [column for column in rows[0] if any(row[column] != "" for row in rows)])


def conversations_find(result: Result) -> str:
    shown = [
        f"{each['at'][:10]} {each['client']} {each['conversation']}\n  {each['role']}: {each['text']}"
        for each in result["results"]
    ]
    return _found(shown, result, "No conversation matches.")


def _memory(memory: Result) -> str:
    heading = f"{memory['id']}  weight {memory['weight']:.2f}  {', '.join(memory['tags'])}".rstrip()
    return f"{heading}\n  " + str(memory["content"]).replace("\n", "\n  ")


def _found(shown: list[str], result: Result, nothing: str) -> str:
    return "\n\n".join([*shown, *filter(None, [result.get("more")])]) or nothing


def _next_page(result: Result) -> str:
    return (
        f"\n\n{result['total']:,} in all. For more, add --cursor {result['next']}." if result["next"] else ""
    )
