"""Saving frames as pictures and animations."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image
from pygame import Surface

from kancil.checks import number
from kancil.files import FilePath, atomic_path
from kancil.rendering.window import to_array

UNCHANGED = 255  # the transparent index, through which the frame before shows
KEEP_FRAME = 1  # a GIF disposal method
TRAILER = b";"
MOST_FPS = 50  # browsers slow anything faster to 10


def write_png(surface: Surface, path: FilePath, overwrite: bool = False) -> None:
    with atomic_path(path, overwrite) as temporary:
        Image.fromarray(to_array(surface)).save(temporary, "PNG")


def write_gif(
    frames: Iterable[Surface], path: FilePath, fps: float, overwrite: bool = False
) -> None:
    """Write a looping GIF as the frames arrive. They may all be one surface, redrawn."""
    fps = number("fps", fps, 0.01, MOST_FPS)
    # Pillow's own `save` would hold every frame in memory.
    with atomic_path(path, overwrite) as temporary, temporary.open("wb") as file:
        before = None
        for index, frame in enumerate(frames):
            pixels = to_array(frame)
            if before is not None and pixels.shape != before.shape:
                raise ValueError(f"Frame {index} of {Path(path)} is not the size of the first.")
            patch, corner = _changes(before, pixels)
            if before is None:
                file.writelines(GifImagePlugin.getheader(patch.copy(), info={"loop": 0})[0])
            # GIF counts in hundredths of a second. Rounding the clock keeps the mean rate true.
            hundredths = round(100 * (index + 1) / fps) - round(100 * index / fps)
            chunks = GifImagePlugin.getdata(
                patch,
                corner,
                duration=10 * hundredths,
                disposal=KEEP_FRAME,
                transparency=UNCHANGED,
                include_color_table=True,
            )
            file.writelines(chunks)
            chunks.clear()  # Pillow keeps them on a class, which only a full collection frees
            before = pixels
        if before is None:
            raise ValueError(f"There are no frames to write to {Path(path)}.")
        file.write(TRAILER)


def _changes(before: np.ndarray | None, pixels: np.ndarray) -> tuple[Image.Image, tuple[int, int]]:
    """The pixels that differ, in a palette of their own, and the corner where they belong."""
    differs = np.ones(pixels.shape, dtype=bool) if before is None else pixels != before
    changed = differs[..., 0] | differs[..., 1] | differs[..., 2]
    if not changed.any():
        changed[0, 0] = True  # a GIF frame cannot be empty
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    indices, palette = _quantize(pixels[box][changed[box]])
    patch = np.full(changed[box].shape, UNCHANGED, dtype=np.uint8)
    patch[changed[box]] = indices
    image = Image.fromarray(patch)
    image.putpalette(palette.tobytes())
    return image, (int(columns[0]), int(rows[0]))


def _quantize(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index for each of N × 3 pixels, and a palette in which flat areas keep their colour."""
    image = Image.fromarray(pixels[None]).quantize(UNCHANGED, Image.Quantize.MAXCOVERAGE)
    indices = np.asarray(image)[0]
    codes = pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], dtype=np.int32)
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    commonest_first = firsts[np.argsort(-counts)]
    entries, commonest = np.unique(indices[commonest_first], return_index=True)
    palette = np.zeros((256, 3), dtype=np.uint8)
    palette[entries] = pixels[commonest_first[commonest]]
    return indices, palette
