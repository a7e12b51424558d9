"""The stores that ship. Each loads its driver only when it is opened."""
