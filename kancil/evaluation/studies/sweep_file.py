"""A sweep written down as TOML."""

import re
import tomllib
from pathlib import Path
from typing import Any

from kancil.agents import AGENTS
from kancil.checks import one_of, readable_version
from kancil.files import FilePath

VERSION = 1
MOST_BYTES = 1_000_000
NUMBERS = ("seeds", "confirm_seeds", "steps", "gamma", "checkpoints", "learn_episodes", "episodes")
SECTIONS = ("grid", "settings", "env_args")
KEYS = (
    "format_version",
    "environments",
    "agents",
    "objective",
    "policy",
    "score_on",
    *NUMBERS,
    *SECTIONS,
)
_TELLTALE = re.compile(r"^\W*(environments?|agents)\s*=|^\s*\[grid\]", re.MULTILINE | re.IGNORECASE)


def is_sweep_file(name: str) -> bool:
    """Whether this is a sweep rather than a maze, which may also be TOML."""
    if not (name.lower().endswith(".toml") and Path(name).is_file()):
        return False
    with Path(name).open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_TELLTALE.search(file.read(MOST_BYTES)))


def read_sweep(path: FilePath) -> dict[str, Any]:
    """The arguments of `kancil.sweep`. Files that it names are looked for beside it."""
    path = Path(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"A sweep file may have at most {MOST_BYTES:,} bytes.")
        written = tomllib.loads(path.read_text("utf-8-sig"))
        given = {key.lower().replace("-", "_"): value for key, value in written.items()}
        readable_version("This sweep", given.pop("format_version", VERSION), VERSION)
        for key, value in given.items():
            if (one_of("key", key, KEYS) in SECTIONS) != isinstance(value, dict):
                raise ValueError(f"{key} must {'' if key in SECTIONS else 'not '}be a [section].")
        names = given.pop("environments", None)
        names = [names] if isinstance(names, str) else names
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise ValueError('Name the environments, as in: environments = ["classic"]')
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from error
    given |= {key: _flattened(given[key]) for key in SECTIONS if key in given}
    return _beside(given | {"env": names}, path.parent)


def _flattened(section: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `sarsa.alpha = ...` as a table inside the section."""
    flat: dict[str, Any] = {}
    for key, value in section.items():
        if isinstance(value, dict) and (key == "env" or key.partition(":")[0] in AGENTS):
            flat |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            flat[key] = value
    return flat


def _beside(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _beside(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_beside(item, folder) for item in value]
    is_file = isinstance(value, str) and Path(value).suffix and (folder / value).is_file()
    return str(folder / value) if is_file else value
