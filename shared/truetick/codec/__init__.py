"""Snapshots to bytes and back.

Sending every value in every snapshot would cost far too much, so the codec sends only what the receiver could
not have worked out for itself. Read it in this order:

- `layout`: rows become integers, with floats rounded to their precision.
- `delta`: both ends keep a baseline, and predict the next integers from it. Only the misses are sent.
- `planes`: those misses, which are mostly tiny, are laid out so that they compress well.
- `extras` and `marks`: the fields that are not numbers, and what happened between two snapshots.
- `section`: the deltas of all the tables are joined and compressed, once for everybody who gets them.
- `snapshot`: a receiver decodes sections and events, and `private` adds what only an owner may see.

On the server, `collector` gathers what the next snapshot must say, and `interest` encodes for games that hide
entities from some players. `short` and `batch` are quicker ways to the very same bytes as `delta` gives.

Decoders trust nothing. They raise `Malformed` for bad data, and what they return needs no more checking.
"""
