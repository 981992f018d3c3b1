"""Between the bytes of many states and stand-ins with a lane for each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kancil.models.builder.batches.arrays import LaneArray, objects
from kancil.models.builder.batches.batch import Batch, LaneColumn
from kancil.models.builder.batches.lanes import INT, LARGEST, PYTHONS, Lanes, Value, is_lanes
from kancil.models.builder.grouping import distinct
from kancil.models.builder.state.encoding import Decoder, Encoder, Shape, array_layout, fields_of


class LaneDecoder(Decoder):
    """`matrix` has the bytes of each state in a row, and `states` the state of each lane."""

    def __init__(
        self, plain: Decoder, batch: Batch, matrix: np.ndarray, letters: str, states: np.ndarray
    ) -> None:
        super().__init__(
            (matrix[:, begin:end] for begin, end in fields_of(letters)),
            plain.shared,
            plain.symbolic,
        )
        # Building a set or a dictionary divides the lanes, and this must follow them.
        self._batch, self._states = batch, LaneColumn(batch, states)

    def build(self, shape: Shape) -> Any:
        if type(shape) is type:
            (number,) = self._lanes(PYTHONS.get(shape) or np.dtype(shape), shape not in PYTHONS)
            return number
        if (layout := array_layout(shape)) is None:
            return super().build(shape)
        dtype, sizes = layout
        elements = objects(list(self._lanes(dtype, True))).reshape(sizes)
        self.made.append(array := LaneArray(self._batch, elements, dtype))
        return array

    def _lanes(self, dtype: np.dtype, is_numpys: bool) -> Iterator[Value]:
        """What is the same in all states stays a real number."""
        if dtype.char not in "?bBhHiIlqefd":
            self._batch.give_up()
        for column in np.ascontiguousarray(next(self.numbers)).view(dtype).T:
            bits = column.view(f"u{dtype.itemsize}")
            if (bits == bits[0]).all():
                yield column[0] if is_numpys else column[0].item()
                continue
            bound = max(-int(column.min()), int(column.max())) if dtype == INT else np.inf
            if dtype == INT and bound > LARGEST:
                self._batch.give_up()
            yield Lanes(self._batch, column[self._states.get()], is_numpys, bound)


class Packed:
    """A value that the encoder has just packed for the first lane, and where the others differ."""

    def __init__(self, encoder: Encoder, example: bytes) -> None:
        self.layout = encoder.layout_of(example).number
        self._example, self._columns = example, list[tuple[int, Lanes]]()
        fields = fields_of(encoder.layout_of(example).letters)
        for place, elements in encoder.lanes:
            begin, end = fields[place]
            width = (end - begin) // max(1, len(elements))
            self._columns += [
                (begin + at * width, x) for at, x in enumerate(elements) if is_lanes(x)
            ]

    def columns(self) -> list[np.ndarray]:
        return [lanes.values for _, lanes in self._columns]

    def is_like(self, other: "Packed", count: int) -> bool:
        return np.array_equal(self._matrix(np.arange(count)), other._matrix(np.arange(count)))

    def at(self, lanes: np.ndarray) -> list[bytes]:
        return self._matrix(lanes).view(f"V{len(self._example)}").ravel().tolist()

    def _matrix(self, lanes: np.ndarray) -> np.ndarray:
        matrix = np.tile(np.frombuffer(self._example, np.uint8), (len(lanes), 1))
        for begin, number in self._columns:
            column = number.values[lanes]
            matrix[:, begin : begin + column.itemsize] = column[:, None].view(np.uint8)
        return matrix

    def distinct(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        return distinct(self.columns(), count)
