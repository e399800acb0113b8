"""Clock sources, the tick schedule, frame pacing and precise waiting."""
