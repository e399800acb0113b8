"""The rules, which the server runs. The view and the bot may import them too."""
