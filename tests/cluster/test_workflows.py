from tests.swarm.workflows.scripts import DOUBLE, FIX, GATE, by, expects


def test_candidates_and_their_tests_run_on_hosts(bench, project, cluster):
    project.commit(DOUBLE)
    wrong, right = "echo 'echo 4' > double.sh", f"{FIX}; {expects(5, 10, 'five')}"
    table = bench.script("bot", by("$SWARM_SUBTASK", candidate__1=wrong, candidate__2=right))
    bench.config(f"gates = ['{GATE}']\n{table}")
    for host in "ab":
        cluster.config(host, table)
    done = bench.run(pattern="best-of", task="Double it", inputs={"candidates": 2}, cluster=cluster.address)
    assert (done["verification"], "tests/five.sh" in bench.files(done)) == ("verified", True)
    assert "[on " in project.swarm("orchestrate", "logs", f"{done['run']}/candidate-1").stdout
