"""What passes between a server and a program that runs it with `--stop-with-stdin`.

The program may write one of two lines before it closes the server's input. That decides what the players
are told, whatever `--resume` says.
"""

END = "end"  # The server will not be back.
RESTART = "restart"  # It may be back soon, so the players should redial.

PORT_IN_USE_TEXT = "is already in use"
