"""The entry point of `swarm`, `hiveswarm` and `python -m hiveswarm`.

Our packages have common names (`cli`, `mail`), so this module, whose name is ours alone, runs first and
keeps a project's own folders from shadowing them.
"""

import os
import sys


def main() -> None:
    home = os.path.dirname(os.path.abspath(__file__))
    theirs = {os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep)} - {home}
    sys.path.sort(key=lambda path: os.path.abspath(path) in theirs)

    from cli.main import main as run

    run()


if __name__ == "__main__":
    main()
