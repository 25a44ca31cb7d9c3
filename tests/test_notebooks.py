import json
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_runs_and_shows_its_results(path, tmp_path, monkeypatch, request):
    """In this process, to spare each notebook the imports."""
    if "pois=" in path.read_text(encoding="utf-8"):
        request.getfixturevalue("real_words")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell, kinds = InteractiveShell(), set()
    try:
        for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
            if cell["cell_type"] == "code":
                outcome = shell.run_cell("".join(cell["source"]))
                outcome.raise_error()
                kinds.add(type(outcome.result).__name__)
                if type(outcome.result).__module__.startswith(("geoformer", "data_pipelines")):
                    assert outcome.result._repr_html_().startswith("<")
    finally:
        shell.restore_sys_module_state()
    assert kinds & {"Image", "Figure"}
