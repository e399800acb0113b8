"""What a server and a client say to each other, and the two state machines that say it.

Each machine takes the time and bytes, and gives bytes and events. Neither has a socket or a clock, so the
real programs and `truetick.testing` drive the very same code.
"""
