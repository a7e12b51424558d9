"""Stands in for an agent CLI: stand_in_cli.py TOKEN_FILE PROMPT.

The token file holds how many calls the token has left before it is revoked.
"""

import sys
from pathlib import Path

token, prompt = Path(sys.argv[1]), sys.argv[2]
calls_left = int(token.read_text())
if calls_left == 0:
    print("Failed to authenticate. API Error: 401 OAuth access token has been revoked.")
    sys.exit(1)
token.write_text(str(calls_left - 1))
print(f"approve: nothing to change for {prompt}")
