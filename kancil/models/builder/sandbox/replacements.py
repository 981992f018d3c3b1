"""Putting stand-ins in the place of real things, and taking them out again."""

from collections.abc import Callable
from typing import Any

from kancil.models.builder.state.objects import MISSING, Namespace


class Replacements:
    """`is_inside` tells whether the caller is the environment's code, and not another thread."""

    def __init__(self, is_inside: Callable[[], bool]) -> None:
        self._is_inside = is_inside
        self._undo: list[tuple[Any, object, object]] = []
        self._originals: dict[int, tuple[object, object]] = {}  # by `id`, with the stand-in
        self.stand_ins: dict[int, object] = {}  # by the `id` of what each stands for

    def __enter__(self) -> "Replacements":
        return self

    def __exit__(self, *_: object) -> None:
        while self._undo:
            space, name, old = self._undo.pop()
            if old is MISSING:
                space.pop(name, None)
            else:
                space[name] = old

    def put(self, space: Any, name: object, old: object, new: object) -> None:
        self._undo.append((space, name, old))
        self._originals.setdefault(id(new), (old, new))
        space[name] = new

    def original(self, value: object) -> object:
        """What a stand-in was put in the place of. Any other value is given back."""
        return self._originals.get(id(value), (value,))[0]

    def divert(self, owner: object, name: str, ours: Callable[..., object]) -> None:
        """Replace a function of a module or a class, for the environment's code alone."""
        real = getattr(owner, name)
        space = Namespace(owner) if isinstance(owner, type) else vars(owner)
        self.put(space, name, space.get(name, MISSING), self.only_inside(real, ours))

    def only_inside(self, real: Callable[..., object], ours: Callable[..., object]) -> object:
        is_inside = self._is_inside

        def diverted(*arguments: object, **more: object) -> object:
            return (ours if is_inside() else real)(*arguments, **more)

        stand_in = class_like(real, diverted) if isinstance(real, type) else diverted
        self.stand_ins[id(real)] = stand_in
        return stand_in


def class_like(real: type, make: Callable[..., object], **attributes: object) -> type:
    """Something to call that `isinstance` still accepts."""

    def call(cls: type, *arguments: object, **more: object) -> object:
        is_a_subclass = cls.__bases__ != (real,)
        return type.__call__(cls, *arguments, **more) if is_a_subclass else make(*arguments, **more)

    methods = {"__call__": call, "__instancecheck__": lambda _, value: isinstance(value, real)}
    metaclass = type("StandIn", (type(real),), methods)
    return metaclass(real.__name__, (real,), {"__module__": __name__, **attributes})
