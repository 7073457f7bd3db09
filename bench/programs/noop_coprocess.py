"""A coprocess that does nothing, so that only dispatch is measured."""

import json
import sys

for line in sys.stdin:
    sys.stdout.write(json.dumps({"packet": json.loads(line)["packet"], "ok": True}) + "\n")
    sys.stdout.flush()
