"""Readers turn raw output into Evidence.

Every reader keeps one contract. It never raises on what a tool printed. It keeps no text of a
successful run. It sorts the text of a failed run by author, and drops what a model, a tool call
or an item wrote. It does not decide the kind, though it may hint at one that the form of the
output shows.

`process.py` holds the table of CLIs and their formats. For each it names what reads a failure, what
takes the answer and the usage out of their envelope, what tells the closing event, and what follows
retry notices while the CLI runs. `command_lines.py` picks from that table by a command's arguments.
"""
