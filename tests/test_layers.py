import ast
from pathlib import Path

import pytest

import kancil

ROOT = Path(kancil.__file__).parent
LAYERS = "cli viewer evaluation envs agents applicants planning components evolution rendering"


@pytest.mark.parametrize("layer", LAYERS.split())
def test_imports_run_down_the_layers(layer):
    imported = set()
    for path in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                imported |= {f"{module}.{n.name}" if module else n.name for n in node.names}
    used = {name.split(".")[1] for name in imported if name.startswith("kancil.")}
    forbidden = set(LAYERS.partition(layer)[0].split()) | ({"agents"} if layer == "envs" else set())
    assert used and not used & forbidden
