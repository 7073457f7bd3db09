#!/usr/bin/env python3
"""Stands in for the receiving system. Writes its URL to target.url, and rows to received.jsonl.

It refuses the products that locked.txt lists, inside a reply of 200.
"""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Target(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        locks = Path("locked.txt")
        locked = set(locks.read_text().split()) if locks.exists() else set()
        with Path("received.jsonl").open("a") as received:
            received.writelines(json.dumps(row) + "\n" for row in rows if row["sku"] not in locked)
        reply = json.dumps({"rejected": sorted(locked & {row["sku"] for row in rows})}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass


server = HTTPServer(("127.0.0.1", 0), Target)
Path("target.url").write_text(f"http://127.0.0.1:{server.server_port}/products")
server.serve_forever()
