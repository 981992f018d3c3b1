"""Every Python block and every `kancil` command in the docs runs."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from kancil.agents import AGENTS, Agent, make
from kancil.cli.options import pairs
from kancil.components import COMPONENTS
from kancil.envs import make_env

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")
README = PAGES[0].read_text(encoding="utf-8")
ALGORITHMS = (ROOT / "docs" / "algorithms.md").read_text(encoding="utf-8")
TRAINING = re.findall(r"^\|.*\| `kancil train (.*)` \|$", ALGORITHMS, re.MULTILINE)


@pytest.mark.usefixtures("short_warm_up")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_lead_somewhere(page, kancil_command):
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(text):
        if language == "python":
            if file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code, encoding="utf-8")
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            if line.startswith("kancil "):
                status, printed = kancil_command(line.removeprefix("kancil ").split(" #")[0])
                assert status == 0, f"{line}\n{printed}"
    assert [link for link in LINK.findall(text) if not (page.parent / link).exists()] == []


def test_the_manual_lists_every_page():
    listed = LINK.findall((ROOT / "docs" / "README.md").read_text(encoding="utf-8"))
    assert sorted([*listed, "README.md"]) == sorted(page.name for page in PAGES[1:])


def test_the_readme_has_the_figures_of_the_benchmarks():
    with_headlines = runpy.run_path(ROOT / "benchmarks" / "headlines.py")["with_headlines"]
    page = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert with_headlines(README, page) == README


def test_the_demo_solves_the_readmes_environment():
    assert (ROOT / "examples" / "stall.py").read_text("utf-8").split("\n", 2)[2] in README


def test_the_manual_has_a_command_for_every_agent_and_component():
    ours = {name for name, cls in AGENTS.items() if cls.__module__.startswith("kancil.")}
    named = set(re.split("[ :=]", " ".join(TRAINING)))
    assert (ours | set(COMPONENTS)) - named == set()


@pytest.mark.parametrize("command", TRAINING)
def test_each_agent_in_the_manual_can_be_built_on_its_environment(command, monkeypatch):
    monkeypatch.setattr("kancil.agents.features.warm_up.STEPS", 200)  # clusters fit on these
    env, *words = shlex.split(command)
    flags = dict(zip(words[::2], words[1::2], strict=True))
    assert set(flags) <= {"--agent", "--set", "--steps"}
    settings = pairs(flags.get("--set", "").split())
    assert isinstance(make(flags["--agent"], make_env(env), seed=0, **settings), Agent)
