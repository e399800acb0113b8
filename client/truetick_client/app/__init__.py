"""One frame at a time: the client as a library, views and bots."""
