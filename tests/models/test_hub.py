import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


def test_a_mirror_is_asked_for_the_weights_alone_even_if_it_may_take_decades_to_answer():
    asked = []

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {
            "HF_ENDPOINT": f"http://localhost:{server.server_port}",
            "HF_HOME": "home",
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
            "NO_PROXY": "localhost",
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        program = "from fedbench.models import hub; hub.reach('lab/encoder')"  # The client must not be imported yet.
        outcome = subprocess.run([sys.executable, "-c", program], env=inherited | variables, capture_output=True)
        server.shutdown()
    assert (outcome.returncode, asked) == (0, ["/lab/encoder/resolve/main/model.safetensors"]), outcome.stderr
