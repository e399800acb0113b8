"""`truetick launch`: a game's title screen.

`pages.py` says what the screens hold and do, with the widgets of `menu.py`. Neither uses pygame.
`controls.py` turns pygame's events into calls on the menu, `painter.py` draws it, and `loop.py` joins those
to a window and to the game.
"""
