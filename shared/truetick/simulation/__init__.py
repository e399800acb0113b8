"""A game's rules, and the one function that takes a world from one tick to the next."""
