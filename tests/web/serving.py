"""The dashboard in this process: called directly, or on a port of its own."""

import threading
from contextlib import contextmanager

from starlette.testclient import TestClient

from farm.web.app import create_app
from farm.web.server import listen, make_server, url_of

MARKUP_MODEL = "<script>window.ran='model'</script>\"'><img src=x>&amp;"
MARKUP_OUTPUT = "</pre><script>window.ran='output'</script><img src=x onerror=\"window.ran='output'\">"


def client_of(database, token=None):
    return TestClient(create_app(lambda: database, token=token), base_url="http://localhost")


def serving(database, token=None):
    return serving_app(create_app(lambda: database, token=token))


@contextmanager
def serving_app(app):
    """Gives the address of a real server on loopback."""
    server = make_server(app)
    with listen("127.0.0.1", 0, has_token=False) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()
