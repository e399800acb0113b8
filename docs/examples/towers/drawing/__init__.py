"""The parts of the view. The server never imports them."""
