"""The `List` and `Dict` fields, and the values that game code reads from them.

A column holds only values that never change, so snapshots, the past and predictions can share them. What an
entity gives out is a live value, which reads from the entity each time, and makes each change by storing a
new value there. A change that is refused has therefore changed nothing.
"""
