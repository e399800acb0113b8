"""Where a player's own files are kept. TRUETICK_HOME puts them all in one folder."""

import os
from pathlib import Path

import click


def profiles_folder() -> Path:
    """It is among the user's settings, which Windows carries from one machine of an office to another."""
    return _home_or(click.get_app_dir("truetick")) / "profiles"


def game_folder(game_name: str) -> Path:
    """For that game's recordings, saves and logs. It may not exist yet."""
    import platformdirs  # Only a host or a title screen needs it.

    return _home_or(platformdirs.user_data_dir("truetick", appauthor=False)) / "games" / game_name


def _home_or(usual: str) -> Path:
    return Path(os.path.expanduser(os.environ.get("TRUETICK_HOME", "").strip() or usual))
