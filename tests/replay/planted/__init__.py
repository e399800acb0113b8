"""Ten games, each with a bug whose cause comes well before its symptom.

Each file has the rules, `FIND`, which is the symptom or None for an exception, and `play`, which drives a
`tt.Run` into the bug. A comment that begins with `FIX:` has the code that takes the place of its line.
"""
