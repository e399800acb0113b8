"""What a game's author declares: the game class, its inputs, and the schema that follows from them."""
