import sys

import pytest


@pytest.fixture(autouse=True)
def _search_path_put_back(monkeypatch):
    """Loading a game from a file puts its folder first in the search path."""
    monkeypatch.setattr(sys, "path", list(sys.path))
