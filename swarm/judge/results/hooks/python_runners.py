"""Recording pytest and unittest from inside their process."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from .hiding import hide_hooks
from .records import Records, selected_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any


class RecordedRun:
    """The outermost run of tests in this process. Runs that its tests start are not recorded."""

    active = False

    def __init__(self, scratch: str) -> None:
        self.records = Records(scratch)
        self.only = selected_files(scratch)
        self._variables = hide_hooks(scratch)
        RecordedRun.active = True

    def wants(self, file: str) -> bool:
        return not self.only or os.path.realpath(file) in self.only

    @classmethod
    def begin(cls, scratch: str) -> RecordedRun | None:
        with suppress(OSError):
            return None if cls.active else cls(scratch)
        return None

    def end(self) -> None:
        self.records.close()
        os.environ.update(self._variables)
        RecordedRun.active = False


def attach(module: Any, scratch: str) -> None:
    """Hook a module that has just been imported."""
    hooks = {"pluggy": _hook_pytest, "unittest": _hook_unittest}
    hooks.get(module.__name__, _hook_launcher)(module, scratch)


def _hook_launcher(_: Any, scratch: str) -> None:
    """tox and nox choose their commands' environment, so the hook is added as each command starts."""
    import subprocess

    start: Any = subprocess.Popen.__init__
    ours = os.path.join(scratch, "python")

    def start_hooked(self: Any, *args: Any, **options: Any) -> None:
        env = options.get("env")
        if env is not None and not RecordedRun.active and ours not in env.get("PYTHONPATH", ""):
            options["env"] = {**env, "PYTHONPATH": ":".join(filter(None, (ours, env.get("PYTHONPATH"))))}
        start(self, *args, **options)

    subprocess.Popen.__init__ = start_hooked  # type: ignore[method-assign]


def _hook_pytest(pluggy: Any, scratch: str) -> None:
    register = pluggy.PluginManager.register
    mark = pluggy.HookimplMarker("pytest")
    mark(tryfirst=True)(PytestPlugin.pytest_configure)
    mark(hookwrapper=True)(PytestPlugin.pytest_load_initial_conftests)

    def register_ours_too(self: Any, plugin: Any, name: str | None = None) -> Any:
        registered = register(self, plugin, name)
        run = RecordedRun.begin(scratch) if name == "pytestconfig" else None
        if run:
            register(self, PytestPlugin(run), "hiveswarm-results")
        return registered

    pluggy.PluginManager.register = register_ours_too


class PytestPlugin:
    """With xdist this runs in the controller alone, which hears of every test."""

    def __init__(self, run: RecordedRun) -> None:
        self._run = run
        self._root = os.getcwd()
        self._outcomes: dict[str, tuple[str, str]] = {}

    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo:
            import traceback

            error = outcome.excinfo[1]
            cause = error.__cause__ or error
            message = "".join(traceback.format_exception(type(cause), cause, cause.__traceback__, limit=-2))
            self._run.records.add("failed", file=str(getattr(error, "path", "")), message=message)

    def pytest_configure(self, config: Any) -> None:
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        config.add_cleanup(self._run.end)
        if getattr(config.option, "maxfail", 0):
            config.option.maxfail = 0
            with suppress(Exception):  # xdist's workers parse the arguments again
                given = config.invocation_params
                if "--" not in given.args:
                    args = (*given.args, "--maxfail=0")
                    config.invocation_params = type(given)(args=args, plugins=given.plugins, dir=given.dir)
        # One file that cannot be imported would keep all the others from running. It still fails the run.
        config.option.continue_on_collection_errors = True
        if self._run.only and hasattr(config.option, "dist"):  # xdist's workers would run them all
            config.option.dist = "no"

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._run.only:
            items[:] = [
                item for item in items if self._run.wants(f"{self._root}/{item.nodeid.partition('::')[0]}")
            ]

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report.nodeid, report.outcome, report.longreprtext if report.failed else "")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._add(nodeid, "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = report.nodeid
        if report.outcome == "rerun":
            self._outcomes.pop(test, None)
            return
        if self._outcomes.get(test, ("",))[0] != "failed":
            is_subtest = hasattr(report, "context")
            if report.failed:
                self._outcomes[test] = "failed", _pytest_message(report)
            elif (report.skipped and not is_subtest) or hasattr(report, "wasxfail"):
                self._outcomes[test] = "skipped", ""
            elif report.when == "call":
                self._outcomes.setdefault(test, ("passed", ""))
        if report.when not in ("setup", "call"):
            self._add(test, *self._outcomes.pop(test, ("skipped", "")))

    def _add(self, nodeid: str, status: str, message: str = "") -> None:
        file, _, name = nodeid.partition("::")
        self._run.records.add(status, file=f"{self._root}/{file}", name=name, message=message)


def _pytest_message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if not crash:
        return str(report.longreprtext)
    # The crash itself may lie in a library. The first entry is the test's own line.
    entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", None) or [None]
    place = getattr(entries[0], "reprfileloc", None) or crash
    return f"{crash.message}\n{place.path}:{place.lineno}"


def _hook_unittest(unittest: Any, scratch: str) -> None:
    run_tests, start_test = unittest.TextTestRunner.run, unittest.TestResult.startTest

    def run_recorded(runner: Any, suite: Any) -> Any:
        run = RecordedRun.begin(scratch)
        if not run:
            return run_tests(runner, suite)
        results: list[Any] = []
        started: list[dict[str, str]] = []

        def start_recorded(result: Any, test: Any) -> None:
            if not results:
                results.append(result)
            if result is results[0]:
                with suppress(Exception):
                    started.append(_unittest_name(test))
            start_test(result, test)

        runner.failfast = False
        unittest.TestResult.startTest = start_recorded
        try:
            result = run_tests(runner, unittest.TestSuite(_wanted(run, suite)) if run.only else suite)
            with suppress(Exception):
                _add_unittest_results(run.records, started, result)
            return result
        finally:
            unittest.TestResult.startTest = start_test
            run.end()

    unittest.TextTestRunner.run = run_recorded


def _wanted(run: RecordedRun, suite: Any) -> list[Any]:
    if hasattr(suite, "__iter__"):
        return [test for part in suite for test in _wanted(run, part)]
    return [suite] if run.wants(_unittest_name(suite)["file"]) else []


def _add_unittest_results(records: Records, started: list[dict[str, str]], result: Any) -> None:
    unexpected = [
        (test, "It passed, but is marked as an expected failure.") for test in result.unexpectedSuccesses
    ]
    # Skipping one subtest does not skip its test.
    skipped = [
        (test, "") for test, _ in result.skipped + result.expectedFailures if not hasattr(test, "test_case")
    ]
    outcomes = {}
    for status, tests in (("skipped", skipped), ("failed", unexpected + result.errors + result.failures)):
        for test, message in tests:
            names = _unittest_name(getattr(test, "test_case", test))
            outcomes[names["file"], names["name"]] = status, message
    for names in started:
        status, message = outcomes.pop((names["file"], names["name"]), ("passed", ""))
        records.add(status, message=message, **names)
    for (file, name), (status, message) in outcomes.items():  # such as an error in setUpClass
        records.add(status, file=file, name=name, message=message)


def _unittest_name(test: Any) -> dict[str, str]:
    module, name = type(test).__module__, test.id()
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module.partition(".")[0] in ("unittest", "doctest"):
        return {"file": "", "name": name.replace("unittest.loader._FailedTest.", "")}
    prefix = f"{module}."
    if name.startswith(prefix):
        name = name[len(prefix) :].replace(".", "::", 1)
    return {"file": os.path.abspath(file), "name": name}
