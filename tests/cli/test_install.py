"""The built wheel, away from the checkout."""

import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("cli", "hive", "learning", "mail", "swarm")


def test_the_wheel_is_whole_and_runs_a_plan(project, tmp_path):
    def run(*command, cwd=tmp_path):
        return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    wheel = next(tmp_path.glob("*.whl"))
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = (path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file())
    assert shipped == {str(path.relative_to(ROOT)) for path in sources if path.suffix != ".pyc"} | {
        "hiveswarm.py"
    }

    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = tmp_path / "venv/bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-index",
        "--no-deps",
        "--no-compile",
        wheel,
    )
    # The dependencies are borrowed, so that the test needs no network.
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    assert run(python, "-c", "import swarm; print(swarm.__file__)").startswith(str(tmp_path))

    (tmp_path / "plan.toml").write_text('epic = "Try"\n[[subtasks]]\ntitle = "Write"\nrun = "echo hi > a"\n')
    plan = ("--plan", tmp_path / "plan.toml")
    run(tmp_path / "venv/bin/hiveswarm", "orchestrate", "swarm", *plan, "--land", cwd=project.root)
    assert (project.root / "a").read_text() == "hi\n"
