"""The state of one command: how it shows its output, whether it asks first, and how far it got."""

import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from crudsync.cli.prompt import ask_to_go_ahead, prompt_screen
from crudsync.cli.quoting import journal_flags
from crudsync.cli.secrets import Secrets
from crudsync.model.results import Result
from crudsync.output import json
from crudsync.output.progress import ProgressLine
from crudsync.output.screen import Screen, is_terminal
from crudsync.output.summary import Summary
from crudsync.output.verdict import show_next_steps, show_question, show_verdict
from crudsync.process import owning_process


class Session:
    """What the commands and the error handler share. Typer hands it on as `ctx.obj`."""

    def __init__(self, secrets: Secrets, json: bool) -> None:
        self.secrets = secrets
        self.json = json
        self.screen = Screen(sys.stdout)
        self.result: Result | None = None
        """Once it is set the run is over, whatever goes wrong in showing it."""
        self.in_api = False
        """While it is true, an OSError is not about the output."""
        self.interrupt_hint: str | None = None
        """What Ctrl-C at this moment would mean for the database."""
        self.printed_json = False
        self._show_all = False
        self._yes = False
        self._database_flags = ""
        self._shown_preview: Result | None = None

    def configure(self, options: Mapping[str, Any], typed: Collection[str]) -> None:
        """Takes note of a command's options. Those named in `typed` are from the command line."""
        self.json = options.get("json", False)
        self._show_all = options.get("all", False)
        self._yes = options.get("yes", False)
        self.secrets.add_options(options)
        self._database_flags = journal_flags(options, typed, self.screen)

    @property
    def exit_code(self) -> int:
        """The exit code if nothing more goes wrong."""
        return self.result.exit_code if self.result else 0

    @property
    def committed(self) -> bool:
        """Whether the command has changed any row."""
        return bool(self.result and self.result.counts.applied)

    @contextmanager
    def working(self) -> Iterator[ProgressLine]:
        """Surrounds a call into the API, and shows its progress."""
        progress = ProgressLine(sys.stderr)
        self.in_api = True
        progress.start()
        try:
            with owning_process():
                yield progress
        finally:
            progress.stop()
        # Not reached after an exception, so the error handler sees where that came from.
        self.in_api = False
        self.interrupt_hint = None

    def run_transaction(self, call: Callable[..., Result], per_file: bool = False) -> None:
        """Calls `apply` or `undo`, asking first at a terminal, and shows the result."""
        self.interrupt_hint = "Nothing was changed."
        if per_file:
            self.interrupt_hint = (
                "Files that were finished stay applied: crudsync history lists them."
            )
        with self.working() as progress:

            def on_progress(step: str, done: int, total: int | None) -> None:
                # The API holds Ctrl-C back from here on, but one can land just as it returns.
                if step == "Committing" and not per_file:
                    self.interrupt_hint = "The run may have been committed: crudsync history tells."
                progress(step, done, total)

            confirm = self.confirmation(progress, self._show_preview)
            self.result = call(
                progress=on_progress,
                confirm=confirm,
                all=self._show_all,
                parent_names=not self.json,
            )
        if self.json:
            self.print_json(json.of_result(self.result))
            return
        summary = Summary(self.screen, self.result, self._show_all)
        if self._shown_preview:
            summary.show_since(self._shown_preview)
        else:
            summary.show()
        show_verdict(self.screen, self.result)
        show_next_steps(self.screen, self.result, self._database_flags, offer_expect=not per_file)

    def print_json(self, document: json.Document) -> None:
        """Prints the command's one JSON object."""
        with _signals_ignored():
            self.printed_json = True
            json.write(document, sys.stdout)

    def confirmation[Subject](
        self, progress: ProgressLine, show: Callable[[Screen, Subject], None]
    ) -> Callable[[Subject], bool] | None:
        """The API's `confirm` callback, which calls `show` and asks. None if nobody is asked."""
        if self._yes or self.json or not is_terminal(sys.stdin):
            return None

        def confirm(subject: Subject) -> bool:
            progress.stop()
            with prompt_screen(self.screen) as screen:
                show(screen, subject)
                agreed = ask_to_go_ahead(screen)
            progress.start()
            return agreed

        return confirm

    def _show_preview(self, screen: Screen, preview: Result) -> None:
        Summary(screen, preview, self._show_all).show()
        if screen is self.screen:
            self._shown_preview = preview
        show_question(screen, preview)


@contextmanager
def _signals_ignored() -> Iterator[None]:
    """Half a JSON object is of no use to anyone, and the work that it reports is already done."""
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            previous[number] = signal.signal(number, signal.SIG_IGN)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
