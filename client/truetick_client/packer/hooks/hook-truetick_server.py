"""Leaves out what only a cluster needs, unless the author's code imports it."""

excludedimports = ["psycopg", "redis"]
