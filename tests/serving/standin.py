"""A stand-in server, for the faults that no real one shows on demand. The real one is in test_live.py."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

PORT, FAULT = int(sys.argv[1]), sys.argv[2]
NUMBERS = count()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def do_GET(self):
        time.sleep(0.4 * (FAULT == "far"))
        known = self.path == "/v1/models" and FAULT != "never-ready"  # Like MindIE, it has no /health.
        self.reply(200 if known else 404, {"data": [{"id": "served"}]})

    def do_POST(self):
        body, number = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), next(NUMBERS)
        if body["model"] != "served" or FAULT == "refuses" or (FAULT == "overloaded" and number % 2):
            return self.reply(503, {"error": f"busy, {os.environ.get('API_TOKEN')}"})
        if FAULT == "quits" and number == 3:
            os._exit(0)
        if "messages" in body:
            answer = "Lyon." if FAULT == "wrong" else "Paris, and no Segmentation fault."
            return self.reply(200, {"choices": [{"message": {"content": answer}, "finish_reason": "stop"}]})
        return self.stream(body, number)

    def stream(self, body, number):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        tokens = 4 + number if FAULT == "stops-early" else body["max_tokens"] * (1 + (FAULT == "runs-on"))
        time.sleep(600 if FAULT == "hangs" else 0.5)
        chunk = {"choices": [{"text": " a\u2028b"}]}  # Two tokens.
        events = [chunk] * (tokens // 2 - 1)
        events.append(
            {"choices": [{"text": "", "finish_reason": "stop" if FAULT == "stops-early" else "length"}]}
        )
        usage = {"prompt_tokens": len(body["prompt"].split()), "completion_tokens": tokens}
        told = {"timings": {"predicted_ms": 5}} if FAULT == "slow-link" else {}
        events += [{"choices": [], "usage": usage, **told}] * (FAULT != "no-usage")
        if FAULT == "all-at-once":
            events = [events[-2] | {"usage": usage}]
        for event in events[:2] if FAULT == "breaks-off" and number == 2 else events:
            self.wfile.write(b"data: %s\r\n\r\n" % json.dumps(event, ensure_ascii=False).encode())
            time.sleep(0.02)
        self.wfile.write(b"data: [DONE]\n\n")


with Path(os.environ["BOOK"]).open("a") as book:
    print("start", os.getpid(), file=book)
if FAULT == "daemon":
    sys.exit()
if FAULT == "no-memory":
    sys.exit("terminate called after throwing an instance of 'std::bad_alloc'")
ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
