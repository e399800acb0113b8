"""The recording format: writing it, reading it, and checking that it replays."""
