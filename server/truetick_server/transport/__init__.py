"""WebSocket framing, and nothing else. Nothing here knows of rooms, routes or passwords."""
