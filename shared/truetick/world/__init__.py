"""The state of a game: fields, entity tables, random numbers and arithmetic."""
