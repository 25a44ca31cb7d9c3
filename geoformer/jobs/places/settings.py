"""What the tasks' configs share."""

from data_pipelines.places.options import TableOptions


class TableData(TableOptions):
    """The options as keys of a config's `data`."""

    def spelt(self, option: str, value: str | None = None) -> str:
        return f"data.{option}={value}" if value else f"data.{option}"

    def naming(self, role: str) -> str:
        return self.spelt(f"columns.{role}", "NAME")
