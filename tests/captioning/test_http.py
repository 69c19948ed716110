import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from captioning.learning.settings import change_learning
from captioning.suggestions.jobs.precaption import start_precaption
from datasets.inbox.selectors import inbox


class Echo(BaseHTTPRequestHandler):
    """Refuses every key, and repeats it."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(401)
        self.end_headers()
        self.wfile.write(json.dumps({"error": f"Wrong key: {self.headers['Authorization']}"}).encode())


def test_a_key_that_a_refusal_repeats_reaches_no_error_log_or_inbox(dataset, add_image, admin):
    add_image()
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        change_learning(dataset=dataset, endpoint_url=url, endpoint_model="any", endpoint_key='sk-"hidden')
        job = start_precaption(dataset=dataset, model="endpoint", user=admin)
    job.refresh_from_db()
    assert "answered 401" in job.error and "[the key]" in job.error
    assert "hidden" not in f"{job.error} {job.log} {inbox(admin)}"
