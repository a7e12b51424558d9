"""A Guardian's rules, as pure functions of a subject's record.

The record stores facts. A transition takes it and returns a `Change`, which also holds the blockers
to raise or to leave, so one write decides everything. `outlook` derives all the rest.
"""
