"""What the commands print for people. Progress and notes go to stderr."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.text import Text

from leaflens.progress import Progress

if TYPE_CHECKING:
    from leaflens.diagnosis import Diagnosis

# File names and labels are the user's text, so nothing is read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
_STYLES = {"ok": "green", "unsure": "yellow", "not_a_leaf": "magenta", "error": "red"}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(record.getMessage())


def show_library_notes() -> None:
    """Print what the library logs, such as validation scores."""
    log = logging.getLogger("leaflens")
    log.setLevel(logging.INFO)
    log.handlers = [_Notes()]


@contextmanager
def progress_bars(*, wanted: bool = True) -> Iterator[Progress]:
    """Bars in a terminal, and a line at each tenth of the way in a log."""
    tasks: dict[str, TaskID] = {}
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    bars = Bars(
        *columns,
        TimeRemainingColumn(),
        console=err,
        transient=True,
        redirect_stdout=False,
        disable=not (wanted and err.is_terminal),
    )

    def report(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage)
        bars.update(tasks[stage], completed=done, total=total)
        if not err.is_terminal and done and done * 10 // total > (done - 1) * 10 // total:
            err.print(f"{stage}: {done}/{total}")

    with bars:
        yield report


def describe(result: "Diagnosis", maps: dict[str, str]) -> Text:
    """A result in a few lines."""
    guesses = ", ".join(map(str, result.top[:3]))
    status = (result.status.replace("_", " "), f"bold {_STYLES[result.status]}")
    details = (line for line in (guesses, result.message, *maps.values()) if line)
    return Text.assemble(f"{result.path}: ", status, *(f"\n  {line}" for line in details))
