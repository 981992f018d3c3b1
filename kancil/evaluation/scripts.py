"""What the scripts in experiments/ share: their command line, and saving a figure."""

import argparse
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kancil.files import FilePath, atomic_path


def run_script(main: Callable[..., Any]) -> None:
    """Call `main`, with a command-line option for each of its parameters."""
    parser = argparse.ArgumentParser(description=sys.modules[main.__module__].__doc__)
    for name, parameter in inspect.signature(main).parameters.items():
        flag, default = f"--{name.replace('_', '-')}", parameter.default
        if default is False:
            parser.add_argument(flag, action="store_true")
        elif isinstance(default, tuple):
            parser.add_argument(flag, default=default, type=type(default[0]), nargs="+")
        else:
            kind = Path if default is None else type(default)
            parser.add_argument(flag, default=default, type=kind, help="default: %(default)s")
    try:
        main(**vars(parser.parse_args()))
    except (ValueError, OSError) as error:
        parser.exit(1, f"Error: {error}\n")


def save_figure(figure: Any, path: FilePath, overwrite: bool = False) -> None:
    with atomic_path(path, overwrite) as temporary:
        figure.savefig(temporary)
    print(f"Saved {path}")
