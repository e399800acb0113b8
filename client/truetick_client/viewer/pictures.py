"""A PNG of a tick and a GIF of a range, with no window."""

import importlib.util
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pygame

from truetick.cli.progress import Progress
from truetick.errors import TruetickError
from truetick.replay import Recording
from truetick.text import count
from truetick.timing.clocks import named_clock
from truetick_client.desktop.window import Display, Window
from truetick_client.viewer.stage import Stage

log = logging.getLogger("truetick")

GIF_FPS = 25  # The format counts hundredths of a second.
GIF_FRAMES_MAX = 1000  # Pillow holds them all.
GIF_SIDE_PIXELS_MAX = 640


def _check_path(path: Path, suffix: str) -> None:
    if path.suffix.lower() != suffix or not os.path.isdir(path.parent):
        raise TruetickError(f"--{suffix[1:]} takes a file in a folder that exists, ending in {suffix}")


@contextmanager
def _staged(
    recording: Recording, ticks: tuple[int, int], player: int | None, display: Display, path: Path
) -> Iterator[tuple[Stage, pygame.Surface]]:
    stage = Stage(recording, ticks, player)
    with Window(stage.view.size, "", replace(display, screenshot=None), named_clock()) as window:
        stage.start()
        frame = stage.arrive_at(window.screen, ticks[0])
        if stage.playback.tick != ticks[0]:
            raise TruetickError(
                f"{recording.path} has nothing to draw for tick {ticks[0]}: try {stage.playback.tick}"
            )
        if frame.player != player and ticks[0] == ticks[1]:
            raise TruetickError(f"player {player} is not in the game on tick {ticks[0]}")
        try:
            yield stage, window.screen
        except (OSError, pygame.error) as error:
            raise TruetickError(f"cannot save {path}: {error}") from error


def save_png(recording: Recording, path: Path, tick: int, player: int | None, display: Display) -> None:
    _check_path(path, ".png")
    recording._check_tick(tick)
    with _staged(recording, (tick, tick), player, display, path) as (_, screen):
        pygame.image.save(screen, path)
    log.info("saved tick %d as %s", tick, path)


def save_gif(
    recording: Recording,
    path: Path,
    ticks: tuple[int, int],
    speed: float,
    player: int | None,
    display: Display,
) -> None:
    _check_path(path, ".gif")
    if importlib.util.find_spec("PIL") is None:
        raise TruetickError("--gif needs Pillow. Run: pip install pillow")
    ticks_max = int((GIF_FRAMES_MAX - 1) / GIF_FPS * speed * recording.tick_rate)
    if ticks[1] - ticks[0] > ticks_max:
        raise TruetickError(
            f"a GIF holds {ticks_max} ticks at this --speed: choose some with --from and --to"
        )
    from PIL import Image

    with _staged(recording, ticks, player, display, path) as (stage, screen), Progress(*ticks) as progress:
        playback, scale = stage.playback, min(1, GIF_SIDE_PIXELS_MAX / max(screen.size))
        size = (max(1, round(screen.width * scale)), max(1, round(screen.height * scale)))

        def picture() -> Image.Image:
            pixels = pygame.image.tobytes(pygame.transform.smoothscale(screen, size), "RGB")
            return Image.frombytes("RGB", size, pixels).quantize(method=Image.Quantize.FASTOCTREE)

        pictures = [picture()]
        playback.paused, playback.speed = ticks[0] == ticks[1], speed
        while not playback.paused:
            stage.draw(screen, playback.advance(1 / GIF_FPS))
            pictures.append(picture())
            progress(playback.tick)
        pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=1000 // GIF_FPS, loop=0)
    log.info("saved ticks %d to %d as %s, in %s", *ticks, path, count(len(pictures), "frame"))
