"""Leaves out what only plots and GIFs need, unless the author's code imports it."""

excludedimports = ["PIL", "matplotlib"]
