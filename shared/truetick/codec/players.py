"""The players as one more table, so that they travel through the same codec as the entities do."""

from collections.abc import Mapping

import numpy as np

from truetick.codec.layout import Layout
from truetick.names import NAME_CHARACTERS_MAX
from truetick.world.fields import Bool, Rows, Text
from truetick.world.state import Player


def players_layout() -> Layout:
    name = Text(NAME_CHARACTERS_MAX)
    name.label = "a player's name"
    return Layout({"connected": Bool(), "name": name}, {})


def players_to_rows(players: Mapping[int, Player]) -> Rows:
    return {
        "id": np.array(list(players), np.int64),
        "connected": np.array([player.connected for player in players.values()], bool),
        "name": np.array([player.name for player in players.values()], object),
    }


def players_from_rows(rows: Rows) -> dict[int, Player]:
    players = map(Player, rows["name"].tolist(), rows["connected"].tolist())
    return dict(zip(rows["id"].tolist(), players, strict=True))
