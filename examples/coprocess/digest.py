#!/usr/bin/env python3
"""A coprocess that prints the SHA-256 of each key."""

import hashlib
import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    results = [
        {"key": key, "ok": True, "output": f"{hashlib.sha256(key.encode()).hexdigest()}  {key}\n"}
        for key in request["keys"]
    ]
    reply = {"packet": request["packet"], "results": results}
    print(json.dumps(reply), flush=True)
