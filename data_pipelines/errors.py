"""The error that users are meant to read."""

import copyreg
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def some_of(things: Iterable[object], most: int = 5, between: str = ", ") -> str:
    """The first few, and how many are left out."""
    texts = list(map(str, things))
    return between.join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line that names it and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it comes back whole from another process, whatever arguments a subclass takes."""
        return copyreg.__newobj__, (type(self), *self.args), vars(self)  # type: ignore[attr-defined]

    @staticmethod
    def log(failures: Sequence[object]) -> None:
        """Report inputs that a run went on without."""
        for failure in failures:
            logging.getLogger(__name__).warning("%s", failure)

    @staticmethod
    def raise_all(problems: Sequence[object]) -> None:
        """Raise one error for all of `problems`, if there are any.

        Files that fail for one cause are named together, so that a thousand of them hide no other problem.
        """
        by_cause = defaultdict(list)
        for name, colon, cause in (text.partition(": ") for text in dict.fromkeys(map(str, problems))):
            by_cause[colon + cause].append(name)
        if lines := [some_of(names, 3) + cause for cause, names in by_cause.items()]:
            raise InputError(
                some_of((f"({at}) {line}" for at, line in enumerate(lines, 1)), 20, " ") if lines[1:] else lines[0]
            )

    @staticmethod
    def last_of(failures: Sequence[InputError]) -> InputError:
        """The error to raise when every input failed. The others are logged."""
        InputError.log(failures[:-1])
        return failures[-1] if failures else InputError("no input was given")


def attempt[**Arguments, Result](
    problems: list[Any], work: Callable[Arguments, Result], *arguments: Arguments.args, **options: Arguments.kwargs
) -> Result | None:
    """The result of `work`; or None, and the reason among `problems`."""
    try:
        return work(*arguments, **options)
    except InputError as error:
        problems.append(error)
        return None
