"""Recordings on disk: their files, the folder that they share, and the thread that writes them."""
