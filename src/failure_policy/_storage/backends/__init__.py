"""The stores that ship. Each loads its driver only when it is opened."""

LOCK_SECONDS = 10  # how long a request waits for a file's lock
