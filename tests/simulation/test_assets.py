"""Folders and patterns in a game's `assets`: what they match, their digest, and watching them."""

import os
import sys
import unicodedata

import pytest

import truetick as tt
from truetick.loading import assets
from truetick.loading.reloading import reloaded, watch_rules
from truetick.loading.rules import load_rules
from truetick.loading.sources import source_digest

FILES = ("maps/b.tmx", "maps/C.TMX", "maps/a-z.txt", "maps/a/é.tmx", "top.tmx", "odd[1].txt", ".data/x.txt")
LITTER = (
    *(".DS_Store", "._b.tmx", ".b.tmx.swp", ".#b.tmx", "#b.tmx#", "b.tmx~", "b.tmx.bak", "b.tmx___jb_tmp___"),
    *("Thumbs.db", "desktop.ini", "maps.tiled-session", "__MACOSX/b.tmx", ".git/b.tmx", "__pycache__/b.tmx"),
)


def make(folder, names=FILES, text="one\ntwo\n"):
    """Write those files and a rules file, and return the path of that."""
    for name in (*names, "rules.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder / "rules.py"


def game(*entries):
    return type("Mapped", (tt.Game,), {"assets": entries})


def names(rules_file, entry):
    return [asset.name for asset in assets.find_assets(game(entry), rules_file)]


def test_what_an_entry_matches(tmp_path):
    rules_file = make(tmp_path, [*FILES, *(f"maps/{name}" for name in LITTER)])
    whole_folder = ["maps/C.TMX", "maps/a-z.txt", "maps/a/é.tmx", "maps/b.tmx"]
    for entry in ("maps", "maps/", "./maps", "MAPS", ".\\maps\\", "maps/*", "maps/**", "m*"):
        assert names(rules_file, entry) == whole_folder, entry
    for entry, expected in (
        ("maps/*.tmx", ["maps/C.TMX", "maps/b.tmx"]),
        ("maps\\[ab].tm?", ["maps/b.tmx"]),
        ("**/*.tmx", ["maps/C.TMX", "maps/a/é.tmx", "maps/b.tmx", "top.tmx"]),
        (".data", [".data/x.txt"]),
        ("maps/a/../*.txt", ["maps/a/../a-z.txt"]),
        ("odd[1].txt", [None]),
        ("maps/b.tmx~", [None]),
    ):
        assert names(rules_file, entry) == expected, entry
    assert len(names(rules_file, tmp_path / "maps")) == len(whole_folder)


def test_the_digests_of_files_and_of_folders_never_change(tmp_path):
    rules_file = make(tmp_path)
    # The first is what release 0.1.0 gives.
    assert source_digest(game("top.tmx", "odd[1].txt", "maps/b.tmx"), rules_file) == "dc3eb69412e050a5"
    assert source_digest(game("maps", "*.tmx"), rules_file) == "5ed463c98b29db66"


def test_a_copy_from_another_system_has_the_same_digest(tmp_path, monkeypatch):
    mapped = game("maps", "**/*.tmx")
    digest = source_digest(mapped, make(tmp_path / "here"))
    theirs = [unicodedata.normalize("NFD", name) for name in FILES] + [f"maps/{name}" for name in LITTER]
    rules_file = make(tmp_path / "there", theirs, text="\ufeffone\r\ntwo\r\n")
    assert source_digest(mapped, rules_file) == digest

    listing = assets._Search._listing
    monkeypatch.setattr(assets._Search, "_listing", lambda search, folder: listing(search, folder)[::-1])
    assert source_digest(mapped, rules_file) == digest


def test_a_file_that_is_edited_added_renamed_or_removed_is_noticed_and_litter_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    rules_file = make(tmp_path).rename(tmp_path / "mapped_rules.py")
    rules_file.write_text("import truetick as tt\nclass Mapped(tt.Game):\n    assets = ('maps', '*.tmx')\n")
    maps = tmp_path / "maps"
    rules = load_rules(rules_file)
    digests = {rules.identity.source}
    try:
        for change in (
            lambda: (maps / "b.tmx").write_text("edited"),
            lambda: make(maps, ["new/deep/d.tmx"]),
            lambda: (maps / "b.tmx").rename(maps / "b2.tmx"),
            lambda: (maps / "C.TMX").unlink(),
        ):
            watch = watch_rules(rules)
            (maps / ".b.tmx.swp").write_text("." * len(digests))
            assert not watch.is_stale()
            change()
            assert [watch.was_saved(), watch.was_saved()] == [False, True]
            with reloaded(rules) as rules:
                assert rules.identity.source not in digests
            digests.add(rules.identity.source)

        # While an entry matches nothing, the rules do not load, but the watch goes on.
        maps.rename(tmp_path / "aside")
        watch = watch_rules(rules)
        with pytest.raises(tt.GameError, match="no file that matches"), reloaded(rules):
            pass
        (tmp_path / "aside").rename(maps)
        assert watch.is_stale()
    finally:
        del sys.modules["mapped_rules"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pipes in folders, and restricts links")
def test_links_are_followed_but_not_in_a_circle_and_only_files_are_read(tmp_path):
    rules_file = make(tmp_path, ["maps/a.txt", "art/b.txt"])
    (tmp_path / "maps/art").symlink_to("../art")
    (tmp_path / "art/back").symlink_to("../maps")
    (tmp_path / "maps/broken").symlink_to("nowhere")
    (tmp_path / "maps/itself").symlink_to("itself")
    os.mkfifo(tmp_path / "maps/pipe")
    assert names(rules_file, "maps") == ["maps/a.txt", "maps/art/b.txt"]


def test_a_bad_entry_is_named(tmp_path, monkeypatch):
    rules_file = make(tmp_path)
    (tmp_path / "empty").mkdir()
    for entry, message in (
        ("level.txt", "Mapped.assets has 'level.txt', but there is no file that matches"),
        ("maps/*.json", "no file that matches"),
        ("empty", "no file that matches"),
        (".", "takes in the rules file"),
        ("**", "takes in the rules file"),
        (3, "takes files, folders and patterns, not 3"),
    ):
        with pytest.raises(tt.GameError, match=message):
            source_digest(game(entry), rules_file)
    monkeypatch.setattr(assets, "NAMES_MAX", 6)
    with pytest.raises(tt.GameError, match="looking through over 6 files"):
        source_digest(game("maps"), rules_file)
