"""`truetick replay`: a recording, drawn by the game's own view, with the controls of a video player."""
