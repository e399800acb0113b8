"""The rules of the built-in games. Their views and bots are in `truetick_client.games`."""
