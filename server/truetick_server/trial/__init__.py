"""Tries rules on the rooms that are open in a recordings folder, and changes nothing there.

`truetick check --against` does so when asked, and a node of a cluster before it says that it is ready.

    rooms.py      Finds the open rooms.
    running.py    Starts a process to try them in, and explains it if that hangs or dies.
    worker.py     That process.
    playing.py    What it does with each room.
    __main__.py   What `truetick check --against` runs.

The trial writes no file, not even a temporary one, since a container may have nowhere to put it.
"""
