"""A CMake project is judged by the suite that CMake builds."""

from swarm.judge.discovery import discover
from tests.judge.test_discovery import CMAKE

OPTIONS = "".join(f'option({name} "" OFF)\n' for name in ("UTILS", "STRICT", "COVERAGE", "UNUSED"))


def test_what_every_build_in_ci_turns_on_is_built(project):
    builds = (
        "cmake .. -DUTILS=ON -DCOVERAGE=ON \\\n  -DSTRICT=ON",
        "cmake .. -DUTILS:BOOL=On -DCOVERAGE=ON -DSTRICT=OFF",
    )
    steps = "".join(
        "      - run: |\n          " + each.replace("\n", "\n          ") + "\n" for each in builds
    )
    ci = f"on: push\njobs:\n  build:\n    steps:\n{steps}"
    project.commit({"CMakeLists.txt": f"{OPTIONS}enable_testing()\n", ".github/workflows/ci.yml": ci})
    assert [check.command for check in discover(project.root).checks] == [CMAKE.format(" -DUTILS=ON")]
