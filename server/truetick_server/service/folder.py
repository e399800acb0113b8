"""Where a service keeps its own files: beside whatever else of the server's has to last."""

from pathlib import Path

from truetick_server.saves.place import Place, SqliteFile


def service_folder(game: str, saves: Place, recordings: Path | None) -> Path:
    """The dash in its name keeps Python from taking it for the module NAME_service."""
    parent = saves.path.parent if isinstance(saves, SqliteFile) else recordings or Path()
    return (parent / f"{game}-service").absolute()
