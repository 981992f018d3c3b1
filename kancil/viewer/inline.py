"""A lesson as a player in a notebook. It is plain HTML, and needs no display and no kernel."""

import json
import uuid
from collections.abc import Iterable
from itertools import chain

from PIL import Image

from kancil import display
from kancil.checks import whole_number
from kancil.rendering.window import to_array
from kancil.viewer import film
from kancil.viewer.controls import View
from kancil.viewer.lesson import Lesson

PLAYER = """<div id="{name}" style="max-width:960px">
<img src="{last}" alt="The agents as they learn" style="width:100%">
<div style="display:flex;gap:.5em;align-items:center">
<button>Back</button><button style="width:5em">Play</button><button>Step</button>
<input type="range" min="0" max="{end}" value="{end}" aria-label="Frame" style="flex:1">
</div></div>
<script>(() => {{
const frames = {frames}, box = document.getElementById("{name}");
const [back, play, step] = box.querySelectorAll("button"), slider = box.querySelector("input");
let timer = null;
const show = (at) => {{ slider.value = at; box.querySelector("img").src = frames[slider.value]; }};
const pause = () => {{ clearInterval(timer); timer = null; play.textContent = "Play"; }};
const move = (by) => show(Number(slider.value) + by), isOver = () => slider.value == {end};
play.onclick = () => {{
  if (timer) return pause();
  if (isOver()) show(0);
  play.textContent = "Pause";
  timer = setInterval(() => {{ move(1); if (isOver()) pause(); }}, {milliseconds});
}};
back.onclick = () => {{ pause(); move(-1); }};
step.onclick = () => {{ pause(); isOver() ? show(0) : move(1); }};
slider.oninput = () => {{ pause(); move(0); }};
}})()</script>"""


def inline_player(lesson: Lesson, steps: int, overlays: Iterable[str]) -> str:
    view, steps = View(overlays=set(overlays)), whole_number("steps", steps, 1)
    frames = [
        display.address_of(
            Image.fromarray(to_array(film.frame(lesson, view, film.GIF_SIZE))), "webp"
        )
        for _ in chain(film.learning(lesson, steps), film.replaying(lesson))
    ]
    return PLAYER.format(
        name=f"kancil-{uuid.uuid4().hex}",
        last=frames[-1],
        end=len(frames) - 1,
        frames=json.dumps(frames),
        milliseconds=2000 // film.FRAMES_A_SECOND,
    )
