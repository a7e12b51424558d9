"""The vocabulary that every other layer uses: kinds, values, policies, errors and redaction."""
