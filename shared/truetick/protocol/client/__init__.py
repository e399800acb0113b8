"""The client's end of the protocol: one state machine for each player or spectator."""
