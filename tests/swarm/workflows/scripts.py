"""A tiny project of shell scripts, and agents that are scripted step by step."""

from hive.session import open_session
from swarm.tools import swarm_candidates

GATE = "for t in tests/*.sh; do sh $t || exit 1; done"
DOUBLE = {"double.sh": "echo $(($1 + 2))\n", "tests/two.sh": "[ $(sh double.sh 2) = 4 ]\n"}
FIX = "echo 'echo $(($1 * 2))' > double.sh"
NO_FINDINGS = """echo '{"findings": [], "criteria": [{"index": 0, "verdict": "met"}]}'"""


def expects(number, result, name):
    return f"echo '[ $(sh double.sh {number}) = {result} ]' > tests/{name}.sh"


def by(variable, **cases):
    arms = "".join(f"{key.replace('__', '-')}) {script}\n;;\n" for key, script in cases.items())
    return f"case {variable} in\n{arms}*) {NO_FINDINGS}\n;;\nesac"


def script(bench, config="", **steps):
    """Each step's agent runs the script of that name. Any other approves."""
    every = by("$SWARM_STEP", **steps)
    bench.agent(every, f"gates = ['{GATE}']\n{config}", planner=every, reviewer=every)


def prefers(word):
    """A judge that ranks first the candidate in which it finds this word."""
    found = f"awk '/^## Candidate/ {{n = $3}} n != \"\" && /{word}/ {{print n; exit}}' $PROMPT"
    return f"""echo "{{\\"ranking\\": [$({found})], \\"reason\\": \\"I like {word}.\\"}}" """


def candidates(bench):
    with open_session(bench.project.root) as session:
        return {each["id"]: each for each in swarm_candidates(session)["candidates"]}
