"""The arena's sounds. There are no files: each is a tone that slides in pitch, mixed with noise."""

from typing import NamedTuple

import numpy as np
import pygame

SAMPLE_RATE = 44_100
SAMPLE_MAX = 32767
FADE_IN_SECONDS = 0.003  # A sound that starts at full volume clicks.
SOUNDS_AT_ONCE_MAX = 24  # Over: a new sound is not played.
PAN_MAX = 0.7  # No sound is in one ear alone.


class SoundRecipe(NamedTuple):
    """The arguments of `synthesise` for one sound. `noise` and `loudness` are from 0 to 1."""

    seconds: float
    first_hz: float
    last_hz: float
    noise: float
    loudness: float


RECIPES = {
    "shot": SoundRecipe(seconds=0.12, first_hz=950, last_hz=260, noise=0.1, loudness=0.16),
    "beam": SoundRecipe(seconds=0.45, first_hz=1700, last_hz=90, noise=0.25, loudness=0.34),
    "dash": SoundRecipe(seconds=0.25, first_hz=160, last_hz=620, noise=0.75, loudness=0.22),
    "hit": SoundRecipe(seconds=0.12, first_hz=280, last_hz=110, noise=0.55, loudness=0.3),
    "block": SoundRecipe(seconds=0.15, first_hz=1500, last_hz=1350, noise=0.0, loudness=0.14),
    "boom": SoundRecipe(seconds=0.9, first_hz=130, last_hz=30, noise=0.7, loudness=0.6),
    "pickup": SoundRecipe(seconds=0.3, first_hz=480, last_hz=1450, noise=0.0, loudness=0.24),
}


def synthesise(seconds: float, first_hz: float, last_hz: float, noise: float, loudness: float) -> bytes:
    """Return a sound as 16-bit stereo samples."""
    samples = round(seconds * SAMPLE_RATE)
    progress = np.linspace(0, 1, samples)
    pitch_hz = np.geomspace(first_hz, last_hz, samples)
    phase = np.cumsum(pitch_hz) * 2 * np.pi / SAMPLE_RATE
    tone = np.tanh(2 * np.sin(phase))  # Flattening a sine wave's peaks makes it buzz.

    # The noise takes a new random value a few times in each cycle of the tone, so low sounds rumble.
    steps = phase * 2
    random_values = np.random.default_rng(0).uniform(-1, 1, int(steps[-1]) + 2)
    hiss = np.interp(steps, np.arange(len(random_values)), random_values)

    fade_in = np.minimum(1, progress * seconds / FADE_IN_SECONDS)
    fade_out = (1 - progress) ** 2
    wave = (1 - noise) * tone + noise * hiss
    wave *= loudness * fade_out * fade_in
    both_channels = np.repeat(wave * SAMPLE_MAX, 2)
    return both_channels.astype(np.int16).tobytes()


class Sounds:
    """Every sound, made once when the view starts, to be played by name."""

    def __init__(self) -> None:
        pygame.mixer.set_num_channels(SOUNDS_AT_ONCE_MAX)
        self._sounds = {
            name: pygame.mixer.Sound(buffer=synthesise(*recipe)) for name, recipe in RECIPES.items()
        }

    def play(self, name: str, volume: float, pan: float) -> None:
        """Play a sound. `pan` runs from −1, on the left, to 1."""
        if volume <= 0:
            return
        channel = self._sounds[name].play()
        if channel is not None:
            pan = max(-PAN_MAX, min(PAN_MAX, pan))
            left = volume * min(1, 1 - pan)
            right = volume * min(1, 1 + pan)
            channel.set_volume(left, right)
