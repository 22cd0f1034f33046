"""`rediss://`, against a real Redis with TLS."""

from contextlib import ExitStack

import pytest

from farm.model.errors import ServiceError, UserError
from tests.lab.fixtures import skip_where_unavailable
from tests.lab.redis_tls import RedisWithTls
from workers.fleet.broker import Broker, celery_app


@pytest.fixture(scope="module")
def redis():
    with ExitStack() as stack:
        with skip_where_unavailable():
            server = stack.enter_context(RedisWithTls())
        yield server


@pytest.mark.parametrize("query", ["", "?ssl_cert_reqs=CERT_REQUIRED"])
def test_a_certificate_from_an_unknown_authority_is_refused(redis, query):
    with pytest.raises(ServiceError, match=r"CERTIFICATE_VERIFY_FAILED.*ssl_ca_certs") as caught:
        Broker(redis.url + query).check()
    assert redis.password not in str(caught.value)


def test_a_certificate_for_another_name_is_refused(redis):
    with pytest.raises(ServiceError, match="mismatch"):
        Broker(f"{redis.url.replace('localhost', '127.0.0.1')}?ssl_ca_certs={redis.certificate}").check()


@pytest.mark.parametrize("way", ["ssl_ca_certs", "SSL_CERT_FILE", "unchecked"])
def test_messages_pass_once_the_server_is_trusted(redis, monkeypatch, way):
    queries = {"ssl_ca_certs": f"?ssl_ca_certs={redis.certificate}", "unchecked": "?ssl_cert_reqs=none"}
    if way == "SSL_CERT_FILE":
        monkeypatch.setenv(way, str(redis.certificate))
    url = redis.url + queries.get(way, "")
    Broker(url).check()
    with celery_app(url).connection_for_read() as connection, connection.SimpleQueue(way) as queue:
        queue.put(way)
        assert queue.get_nowait().payload == way


@pytest.mark.parametrize("query", ["ssl_cert_reqs=requierd", "ssl_ca_certs=/no/such.pem"])
def test_a_slip_in_the_options_is_told(query):
    with pytest.raises(UserError, match=query.partition("=")[0]):
        Broker(f"rediss://localhost?{query}")
