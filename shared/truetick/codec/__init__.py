"""Messages and the snapshot codec."""
