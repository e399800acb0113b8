"""Runs rooms on the real clock."""
