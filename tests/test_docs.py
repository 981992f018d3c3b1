"""Every Python block and every `kancil` command in the docs runs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, kancil_command):
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            if line.startswith("kancil "):
                status, printed = kancil_command(line.removeprefix("kancil ").split(" #")[0])
                assert status == 0, f"{line}\n{printed}"
    assert [link for link in LINK.findall(text) if not (page.parent / link).exists()] == []
