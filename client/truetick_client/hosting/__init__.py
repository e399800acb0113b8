"""Runs a server on the player's own machine. The server is a process, and is never imported."""
