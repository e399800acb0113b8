"""Draws the text that players write, in any script."""
