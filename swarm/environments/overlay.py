"""Makes a virtual environment that sees this interpreter's packages and has their commands.

The user's own Python runs this file's text, so it must work on old versions and import nothing of ours.
"""

import sys


def main(prefix: str, checkout: str) -> None:
    del sys.path[0]  # the project's folder, whose modules could hide the standard ones
    import glob
    import os
    import site
    import venv
    from importlib.metadata import distributions

    venv.create(prefix, symlinks=True)
    known = [*site.getsitepackages(), site.getusersitepackages()]
    shared = [folder for folder in sys.path if folder in known]
    (own,) = glob.glob(os.path.join(glob.escape(prefix), "lib", "*", "site-packages"))
    # Path files are read in the order of their names, and the workspace's own installs must come first.
    with open(os.path.join(own, "~shared.pth"), "w") as file:
        file.writelines(f"import site; site.addsitedir({folder!a})\n" for folder in shared)
        # An editable install of the user's checkout would supply what the commit has deleted.
        is_theirs = f"(p + '/').startswith({checkout + '/'!a}) and p not in {shared!a}"
        file.write(f"import sys; sys.path[:] = [p for p in sys.path if not ({is_theirs})]\n")

    python = os.path.join(prefix, "bin", "python")
    for distribution in distributions(path=shared):
        for entry in distribution.entry_points:
            path = os.path.join(prefix, "bin", os.path.basename(entry.name))
            if entry.group != "console_scripts" or os.path.lexists(path):
                continue
            module, _, function = entry.value.partition("[")[0].replace(" ", "").partition(":")
            with open(path, "w") as file:
                file.write(f"#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n")
                file.write(f"import sys\nfrom {module} import {function.partition('.')[0]}\n")
                file.write(f"sys.exit({function}())\n")
            os.chmod(path, 0o755)


if __name__ == "__main__":
    main(*sys.argv[1:])
