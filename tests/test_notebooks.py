import base64
import io
import json
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from PIL import Image

import kancil
from kancil.applicants import recommend
from kancil.applicants.cohort import synthetic_cohort
from kancil.checking.findings import Check, Finding
from kancil.components import ID3
from kancil.envs import make_env
from kancil.planning import MDP, policy_iteration

FOLDER = Path(__file__).parent.parent / "notebooks"
SHOWS = {
    "first-lesson": [
        "the start is worth -13",
        "<td.*>Gap<",
        "<progress",
        'type="range"',
        "exact scores",
    ],
    "your-own-environment": ["Error: outside-space", "Best action", "winners on fresh seeds"],
    "checking-homework": ["<td.*>1002.py<", "Error: no-discount"],
}
NASTY = "<script>alert(1)</script>"


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.ipynb")))
def test_a_notebook_runs_and_shows_its_results(name, tmp_path):
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", ())]
    pages = [each["data"]["text/html"] for each in outputs]  # and so no plain repr or warning
    for pattern in SHOWS[name]:
        assert re.search(pattern, "\n".join(pages)), pattern
    for frames in re.findall(r"const frames = (\[.*?\])", "".join(pages)):
        assert len(set(json.loads(frames))) > 40


def test_users_text_stays_text():
    table = synthetic_cohort(80, seed=0).table.assign(Nama=NASTY)
    tree = ID3().fit(pd.DataFrame({NASTY: ["a", "b"]}), [NASTY, "no"])
    pages = [
        kancil.compare("4x3", {NASTY: "sarsa"}, seeds=2, steps=100, workers=1)._repr_html_(),
        Check(NASTY, [Finding("crash", NASTY)], notes=[NASTY])._repr_html_(),
        recommend(table, table.drop(columns="Beasiswa"), label="Beasiswa")._repr_html_(),
        tree._repr_mimebundle_()["text/html"],
    ]
    for page in pages:
        assert "&lt;script&gt;" in page and "<script" not in page


def test_pictures_can_be_opened():
    solution = policy_iteration(MDP.from_env(make_env("4x3")), 1)
    assert repr(solution).startswith("Solution(12 states, the start is worth 0.7053")
    data = base64.b64decode(re.search('base64,([^"]+)', solution._repr_html_())[1])
    figure = ID3().fit([["a"], ["b"]], [0, 1]).draw()
    assert all(Image.open(io.BytesIO(each)).width > 100 for each in (data, figure._repr_png_()))
