"""`truetick check`: plays a game at random, and runs those ticks again in each way that could change them."""
