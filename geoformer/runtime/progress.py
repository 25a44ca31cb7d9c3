"""The progress bar that long verbs show on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


@contextmanager
def progress_bar(label: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function that counts work as done. The bar gives the time left, and stays out of log files."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console = Console(stderr=True)
    hidden = not shown or not total or not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, disable=hidden, transient=True, speed_estimate_period=120) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.advance(task, done)
