"""Finding, digesting and reloading a game's source. Every edit of `sys.modules` is here."""
