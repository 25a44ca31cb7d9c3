"""The error that users are meant to read."""

import logging
from collections.abc import Sequence


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line that names it and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))

    @staticmethod
    def log(failures: Sequence[InputError]) -> None:
        """Report inputs that a run went on without."""
        for failure in failures:
            logging.getLogger(__name__).warning("%s", failure)

    @staticmethod
    def last_of(failures: Sequence[InputError]) -> InputError:
        """The error to raise when every input failed. The others are logged."""
        InputError.log(failures[:-1])
        return failures[-1] if failures else InputError("no input was given")
