"""Readers turn raw output into Evidence.

Every reader keeps one contract. It never raises on what a tool printed. It keeps no text of a
successful run. It sorts the text of a failed run by author, and drops what a model, a tool call
or an item wrote. It does not decide the kind.
"""
