"""Finding paths on a grid of tiles. `flow.py` has `flow_field`, and chooses among the searches beside it."""
