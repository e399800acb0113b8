"""The server's end of the protocol: one state machine for each room."""
