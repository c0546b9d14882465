"""The shell on a terminal."""

import asyncio
from contextlib import suppress
from functools import cache
from textwrap import indent

from prompt_toolkit import PromptSession
from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import History, InMemoryHistory
from prompt_toolkit.renderer import print_formatted_text
from prompt_toolkit.styles import Style

from cli.hubs.table import HUBS
from cli.output import one_line
from cli.shell import catalog
from cli.shell.commands import ExitShell, commands_in, run_line
from cli.shell.completer import ShellCompleter
from cli.shell.history import ProjectHistory, Suggestions
from cli.shell.run_watcher import RunWatcher
from cli.typed_lines import sort_words, words_of
from hive.errors import EXPECTED
from hive.repo import Repo
from hive.store import Store

TICK_SECONDS = 0.05

# Text uses the terminal's own colours, so that it suits a light theme and a dark one.
STYLE = Style.from_dict(
    {
        "prompt": "bold ansiyellow",
        "hint": "ansibrightblack",
        "auto-suggestion": "ansibrightblack",
        "good": "bold ansigreen",
        "bad": "bold ansired",
        "asks": "bold ansiyellow",
        "bottom-toolbar": "noreverse bg:#303030 #d0d0d0",
        "bottom-toolbar good": "#87d787",
        "bottom-toolbar asks": "#ffd75f",
        "completion-menu": "bg:#3a3a3a #eeeeee",
        "completion-menu.completion.current": "reverse #ffd75f bg:#1c1c1c",
        "completion-menu.meta.completion": "bg:#303030 #b2b2b2",
        "completion-menu.meta.completion.current": "bg:#303030 #ffffff",
    }
)


class Shell:
    def __init__(self) -> None:
        history: History = InMemoryHistory()
        self.name = ""
        with suppress(*EXPECTED):  # the toolbar says what is wrong
            repo = Repo.find()
            repo.state_dir.mkdir(exist_ok=True)
            history, self.name = ProjectHistory(repo.state_dir / "history"), one_line(repo.root.name)
        self.watcher = RunWatcher()
        self.suggestions = Suggestions()
        self.approvals: dict[str, str] = {}  # by run, the command that approves what was shown of it
        self.store = cache(lambda: Store(Repo.find()))
        self.session: PromptSession[str] = PromptSession(
            [("class:prompt", "swarm> ")],
            history=history,
            completer=ShellCompleter(self.store),
            auto_suggest=self.suggestions,
            bottom_toolbar=self._toolbar,
            style=STYLE,
            reserve_space_for_menu=7,
            enable_suspend=True,
        )
        self.session.app.after_render += self._start_looking

    def converse(self) -> None:
        hubs = "  ".join(f"/{name}" for name in HUBS)
        hint = "Type a hub for its menu, Tab to complete, or `help`. Ctrl-D leaves."
        self._print([("bold", "Hiveswarm  "), ("class:prompt nobold", hubs), ("class:hint", f"\n{hint}")])
        with suppress(EOFError, ExitShell):
            while True:
                with suppress(KeyboardInterrupt):
                    self._turn()

    def _turn(self) -> None:
        self.watcher.look_now()
        text = self.session.prompt(pre_run=lambda: self.session.app.create_background_task(self._relay()))  # type: ignore[arg-type]
        self.watcher.prompting.clear()
        for line in map(self._with_shown_hash, commands_in(text)):
            done = run_line(line, background=True)
            if done.ok:
                self.approvals = {run: step for run, step in self.approvals.items() if step not in line}
            self.suggestions.step = done.next
            if self.suggestions.step:
                self._print(self._next(self.suggestions.step))

    def _with_shown_hash(self, line: str) -> str:
        """A bare `approve` approves the plan as it was shown, and not whatever it has become."""
        if not self.approvals:
            return line
        from swarm.records.lookup import find_run

        path, command, rest = catalog.locate(words_of(line))
        options, plain, _ = sort_words(command, rest)
        flags = [words[0].raw for _, words in options]
        if path == ("orchestrate", "approve") and len(plain) < 2 and set(flags) <= {"--json"}:
            with suppress(KeyError, *EXPECTED):  # the command itself says what is wrong
                run = find_run(self.store(), plain[0].text) if plain else next(reversed(self.approvals))
                return " ".join([self.approvals[run], *flags])
        return line

    def _start_looking(self, _: Application[str]) -> None:
        """Not before the prompt is up: its imports would delay that."""
        if self.watcher.ident is None:
            self.watcher.start()

    async def _relay(self) -> None:
        app, buffer, shown = self.session.app, self.session.default_buffer, None
        while True:
            if self.watcher.news:
                await run_in_terminal(self._print_news)
            if (latest := (self.watcher.toolbar, self.suggestions.step)) != shown:
                shown = latest
                buffer.suggestion = self.suggestions.get_suggestion(buffer, buffer.document)
                app.invalidate()
            await asyncio.sleep(TICK_SECONDS)

    def _print_news(self) -> None:
        self.session.app.output.bell()
        while self.watcher.news:
            news = self.watcher.news.popleft()
            body = news.body and "\n" + indent(news.body, "  ", lambda _: True)
            self._print(
                [(f"class:{news.style}", f"* {news.headline}"), ("", f"{body}\n  "), *self._next(news.next)]
            )
            self.suggestions.step = news.next
            self.approvals.pop(news.run, None)
            if news.next.startswith("approve"):
                self.approvals[news.run] = news.next

    def _next(self, step: str) -> StyleAndTextTuples:
        placeholder = " TEXT" if step.endswith(" ") else ""
        return [("class:hint", "Next: "), ("", one_line(step) + placeholder)]

    def _print(self, parts: StyleAndTextTuples) -> None:
        app = self.session.app
        print_formatted_text(app.output, [*parts, ("", "\n")], STYLE, color_depth=app.color_depth)

    def _toolbar(self) -> StyleAndTextTuples:
        parts: StyleAndTextTuples = [("bold", f" {self.name}")]
        for style, text in self.watcher.toolbar:
            parts += [("", " | "), (style and f"class:{style}", text)]
        return parts
