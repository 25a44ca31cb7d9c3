"""The table and the picture that each verb for places may write."""

from data_pipelines import figures, vectors
from data_pipelines.atomic import StrPath, check_output


def check_outputs(output: StrPath | None, plot: StrPath | None, overwrite: bool) -> None:
    for path, suffixes in ((output, vectors.SUFFIXES), (plot, figures.SUFFIXES)):
        if path:
            check_output(path, overwrite, suffixes)
