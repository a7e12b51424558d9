"""A Guardian's cycle: pure records and transitions, and the journal that stores them."""
