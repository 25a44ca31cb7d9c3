"""What the tasks' configs share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from data_pipelines.errors import InputError


@contextmanager
def in_config_words() -> Iterator[None]:
    """Readers name command-line options, which in a config are keys of `data`."""
    try:
        yield
    except InputError as error:
        text = re.sub(r"--column (\w+)=", r"data.columns.\1=", str(error)).replace("--date-order", "--date_order")
        raise InputError(re.sub(r"--(date_order|encoding|crs|timezone)( (?=[a-zE]))?", _key, text)) from None


def _key(option: re.Match[str]) -> str:
    return f"data.{option[1]}{'=' if option[2] else ''}"
