"""The store: the database of saved progress and of the outbox, and the thread that talks to it."""
