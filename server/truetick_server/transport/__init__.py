"""WebSocket framing, and nothing else."""
