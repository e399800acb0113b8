"""The client's sockets: addresses, dialling, and the driver of the client's machine."""
