"""`truetick replay`: a recording, drawn by the game's own view, under the controls of a tape deck."""
