"""The desk as an HTTP service that continues its caller's trace."""

import asyncio
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import desk
from opentelemetry import propagate, trace

desk.export_spans()
router = desk.build()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        with trace.get_tracer("desk").start_as_current_span("POST /", propagate.extract(self.headers)):
            reply = asyncio.run(router.run(text)).output
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply.encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
