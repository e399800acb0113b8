"""Makes every file in sounds/, from tones and noise."""

import wave
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "sounds"
RATE = 16_000


def tone(seconds, first_hz, last_hz=None, noise=0.0):
    """A note that dies away, and may slide in pitch. `noise`, from 0 to 1, turns it into a thud or a hiss."""
    share = np.linspace(0, 1, int(seconds * RATE))
    cycles = np.cumsum(np.geomspace(first_hz, last_hz or first_hz, len(share))) / RATE
    note = 0.8 * np.sin(2 * np.pi * cycles) + 0.2 * np.sin(4 * np.pi * cycles)
    hiss = np.random.default_rng(1).uniform(-1, 1, RATE)[(cycles * 6).astype(int) % RATE]
    loudness = np.minimum(1, share * seconds / 0.004) * (1 - share) ** 2
    return ((1 - noise) * note + noise * hiss) * loudness


def tune(seconds, *pitches_hz):
    """Notes of that length, of which the last is held."""
    return np.concatenate([*(tone(seconds, hz) for hz in pitches_hz[:-1]), tone(3 * seconds, pitches_hz[-1])])


SOUNDS = {
    "archer": 0.10 * tone(0.07, 900, 400, noise=0.5),
    "cannon": 0.30 * tone(0.25, 140, 45, noise=0.5),
    "frost": 0.07 * tone(0.15, 1500, 2200),
    "blast": 0.40 * tone(0.40, 700, 70, noise=0.35),
    "build": 0.40 * np.concatenate([tone(0.07, 200, 120, noise=0.4), tone(0.12, 260, 140, noise=0.4)]),
    "pop": 0.20 * tone(0.10, 250, 700),
    "loot": 0.16 * tune(0.04, 988, 1319),
    "leak": 0.50 * tone(0.45, 220, 70, noise=0.2),
    "refused": 0.25 * tune(0.06, 196, 147),
    "chat": 0.16 * tune(0.04, 660, 880),
    "wave": 0.35 * tune(0.14, 196, 196, 294),
    "won": 0.35 * tune(0.13, 523, 659, 784, 659, 1047),
    "lost": 0.35 * tune(0.18, 392, 349, 311, 262),
}

if __name__ == "__main__":
    for name, samples in SOUNDS.items():
        with wave.open(str(FOLDER / f"{name}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype("<i2").tobytes())
