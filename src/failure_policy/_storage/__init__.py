"""The storage protocol, the stores that ship, and the update loop over any of them."""
