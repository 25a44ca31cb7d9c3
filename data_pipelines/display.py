"""How results show themselves, in words and in a notebook."""

import html
from typing import Any


class Shown:
    """As the text that the command prints, and then any `table`."""

    def _repr_html_(self) -> str:
        table: Any = getattr(self, "table", None)
        rows = (
            "" if table is None else table.drop(columns=["geometry", "embedding"], errors="ignore").to_html(max_rows=8)
        )
        return f"<pre>{html.escape(str(self))}</pre>{rows}"


def counted(number: float, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
