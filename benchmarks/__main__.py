"""Every benchmark that needs no outside data: `python -m benchmarks [PART...]`, or `make bench ONLY=...`."""

import subprocess
import sys

from benchmarks.harness import seconds

PARTS = {
    "hive": "hive",
    "mail": "mail",
    "learning": "learning.speed",
    "strategies": "learning.strategies",
    "runner": "runner",
    "waiting": "waiting",
    "workflows": "workflows",
    "backlog": "backlog",
    "environments": "environments",
    "sandbox": "sandbox",
    "judging": "judging.speed",
    "shell": "shell",
    "ui": "ui",
    "cluster": "cluster",
    "surfaces": "surfaces",
    "peers": "peers",
}


def main() -> None:
    chosen = " ".join(sys.argv[1:]).replace(",", " ").lower().split() or list(PARTS)
    if unknown := [name for name in chosen if name not in PARTS]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. Choose from: {', '.join(PARTS)}.")
    codes, taken = {}, {}
    for name in chosen:
        print(f"\n== {name} ==", flush=True)

        def part(name: str = name) -> None:
            codes[name] = subprocess.call([sys.executable, "-m", f"benchmarks.{PARTS[name]}"])

        taken[name] = seconds(part)
    print()
    for name, code in codes.items():
        print(f"{name:<12}{taken[name]:>5.0f} s  {'FAILED, or missed a target' if code else 'ok'}")
    sys.exit(any(codes.values()))


if __name__ == "__main__":
    main()
