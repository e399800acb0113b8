"""The arena's sounds, made from sweeps and noise."""

import numpy as np
import pygame

RATE = 44_100
# Seconds, first and last pitch, share of noise, loudness.
RECIPES = {
    "shot": (0.12, 950, 260, 0.1, 0.16),
    "beam": (0.45, 1700, 90, 0.25, 0.34),
    "dash": (0.25, 160, 620, 0.75, 0.22),
    "hit": (0.12, 280, 110, 0.55, 0.3),
    "block": (0.15, 1500, 1350, 0.0, 0.14),
    "boom": (0.9, 130, 30, 0.7, 0.6),
    "pickup": (0.3, 480, 1450, 0.0, 0.24),
}


def synthesise(seconds: float, first: float, last: float, noise: float, loudness: float) -> bytes:
    """16-bit stereo."""
    share = np.linspace(0, 1, round(seconds * RATE))
    phase = np.cumsum(np.geomspace(first, last, len(share))) * 2 * np.pi / RATE
    # Noise that changes a few times in each cycle follows the pitch, so low sounds rumble.
    steps = phase * 2
    hiss = np.interp(
        steps, np.arange(steps[-1] + 1), np.random.default_rng(0).uniform(-1, 1, int(steps[-1]) + 2)
    )
    wave = (1 - noise) * np.tanh(2 * np.sin(phase)) + noise * hiss
    wave *= loudness * (1 - share) ** 2 * np.minimum(1, share * seconds / 0.003)
    return np.repeat(wave * 32767, 2).astype(np.int16).tobytes()


class Sounds:
    def __init__(self) -> None:
        pygame.mixer.set_num_channels(24)
        self._sounds = {
            name: pygame.mixer.Sound(buffer=synthesise(*recipe)) for name, recipe in RECIPES.items()
        }

    def play(self, name: str, volume: float, pan: float) -> None:
        """`pan` runs from −1, on the left, to 1."""
        if volume > 0 and (channel := self._sounds[name].play()):
            pan = max(-0.7, min(0.7, pan))
            channel.set_volume(volume * min(1, 1 - pan), volume * min(1, 1 + pan))
