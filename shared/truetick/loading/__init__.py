"""Finding, digesting and reloading a game's source. Every edit of `sys.modules` and `sys.path` is here.

sources.py      Which files a game's rules consist of, and their digest.
modules.py      The changes that the engine makes to what Python imports.
rules.py        From a name or a path to a loaded game.
reloading.py    Loading a game again when its files are saved.
"""
