"""The state of a game: fields, entity tables, random numbers and arithmetic.

Game code sees a `World`, and through it `Table`s and `Entity`s. Those three are handles, with no data of
their own. The data is in a `State`, which has a `Store` of numpy columns for each kind of entity.
"""
