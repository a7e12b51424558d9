"""A Guardian: pure rules, the records that store them, and the two classes that a caller uses."""
