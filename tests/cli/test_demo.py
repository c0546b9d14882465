import subprocess
import sys
from pathlib import Path


def test_the_demo_runs_a_real_plan(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    demo = Path(__file__).parents[2] / "docs" / "demo.py"
    done = subprocess.run([sys.executable, demo], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Attempt 1 at Count sentences failed" in done.stderr
    assert "completed, verified" in done.stdout
    assert "sum(map(text.count" in done.stdout
    assert "?? notes.txt" in done.stdout
    assert "user.name\nDemo\n" in done.stdout
    assert "workers in this demo are shell scripts" in done.stdout
