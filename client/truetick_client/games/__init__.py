"""Views and bots for the built-in games."""
