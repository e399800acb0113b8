"""Saves a PNG of one tick, or a GIF of a range of them, with no window on the screen."""

import importlib.util
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pygame

from truetick.cli.progress import Progress
from truetick.errors import TruetickError
from truetick.replay import Recording
from truetick.text import count
from truetick.timing.clocks import named_clock
from truetick_client.desktop.window import Display, Window
from truetick_client.viewer.renderer import ReplayRenderer, Showing

if TYPE_CHECKING:
    from PIL import Image

log = logging.getLogger("truetick")

GIF_FPS = 25  # The format counts hundredths of a second, so 30 and 60 cannot be had.
GIF_FRAMES_MAX = 1000  # Pillow holds them all in memory. Over: the command refuses.
GIF_SIDE_PIXELS_MAX = 640  # Over: the pictures are scaled down.


def save_png(recording: Recording, path: Path, tick: int, showing: Showing, display: Display) -> None:
    _check_path(path, ".png")
    recording._check_tick(tick)
    with _rendering(recording, (tick, tick), showing, display, path) as (_, screen):
        pygame.image.save(screen, path)
    log.info("saved tick %d as %s", tick, path)


def save_gif(
    recording: Recording,
    path: Path,
    ticks: tuple[int, int],
    speed: float,
    showing: Showing,
    display: Display,
) -> None:
    _check_path(path, ".gif")
    if importlib.util.find_spec("PIL") is None:
        raise TruetickError("--gif needs Pillow. Run: pip install pillow")
    first, last = ticks
    ticks_max = int((GIF_FRAMES_MAX - 1) / GIF_FPS * speed * recording.tick_rate)
    if last - first > ticks_max:
        raise TruetickError(
            f"a GIF holds {ticks_max} ticks at this --speed: choose some with --from and --to"
        )

    with (
        _rendering(recording, ticks, showing, display, path) as (renderer, screen),
        Progress(first, last) as progress,
    ):
        playback = renderer.playback
        playback.paused = first == last
        playback.speed = speed
        pictures = [_gif_picture(screen)]
        while not playback.paused:
            renderer.draw(screen, playback.advance(1 / GIF_FPS))
            pictures.append(_gif_picture(screen))
            progress(playback.tick)
        pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=1000 // GIF_FPS, loop=0)
    log.info("saved ticks %d to %d as %s, in %s", first, last, path, count(len(pictures), "frame"))


def _check_path(path: Path, suffix: str) -> None:
    if path.suffix.lower() != suffix or not os.path.isdir(path.parent):
        flag = "--" + suffix.removeprefix(".")
        raise TruetickError(f"{flag} takes a file in a folder that exists, ending in {suffix}")


@contextmanager
def _rendering(
    recording: Recording, ticks: tuple[int, int], showing: Showing, display: Display, path: Path
) -> Iterator[tuple[ReplayRenderer, pygame.Surface]]:
    """Give a renderer, and a surface with the first tick drawn on it. A failure to save names `path`."""
    first, last = ticks
    renderer = ReplayRenderer(recording, ticks, showing)
    with Window(renderer.view.size, "", replace(display, screenshot=None), named_clock()):
        renderer.start()
        canvas = pygame.Surface(renderer.view.size)
        frame = renderer.warm_up_to(canvas, first)
        reached = renderer.playback.tick
        if reached != first:
            raise TruetickError(f"{recording.path} has nothing to draw for tick {first}: try {reached}")
        # Over a range of ticks, the player may still join later.
        if frame.player != showing.player and first == last:
            raise TruetickError(f"player {showing.player} is not in the game on tick {first}")
        renderer.log_what_is_shown()
        try:
            yield renderer, canvas
        except (OSError, pygame.error) as error:
            raise TruetickError(f"cannot save {path}: {error}") from error


def _gif_picture(screen: pygame.Surface) -> "Image.Image":
    """Return a copy of the screen, scaled down and reduced to a GIF's 256 colours."""
    from PIL import Image

    scale = min(1, GIF_SIDE_PIXELS_MAX / max(screen.size))
    size = (max(1, round(screen.width * scale)), max(1, round(screen.height * scale)))
    pixels = pygame.image.tobytes(pygame.transform.smoothscale(screen, size), "RGB")
    return Image.frombytes("RGB", size, pixels).quantize(method=Image.Quantize.FASTOCTREE)
