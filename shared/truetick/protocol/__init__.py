"""Both ends of the protocol, as state machines that take the time and bytes, and return what to send."""
