"""The commands that read a recording and need no window."""
