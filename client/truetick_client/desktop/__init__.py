"""The window, the input devices, and the commands that use them."""
