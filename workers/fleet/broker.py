"""Redis carries nothing but "attempt N is yours", so a message may be lost or repeated."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from farm.model.errors import ServiceError, UserError
from farm.store.leases import Lease

RUN_ATTEMPT = "farm.run_attempt"
"""Spelt out, so that moving code breaks no running fleet."""

_SOCKET_SECONDS = 5
# Another Celery project's settings would win over ours.
_FOREIGN = ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL", "CELERY_RESULT_BACKEND")
_CERTIFICATE_ADVICE = (
    " Use the host name that its certificate has, and name the certificate's authority with "
    "?ssl_ca_certs=FILE in FARM_BROKER_URL, or with SSL_CERT_FILE."
)


def queue_name(store_id: str, worker: str) -> str:
    """With the store's id, so that two fleets can share one Redis."""
    return f"farm.{store_id[:8]}.{quote(worker, safe='')}"


def celery_app(url: str | None, **transport_options: object) -> Celery:
    if url is None:
        raise UserError("a fleet needs FARM_DATABASE_URL and FARM_BROKER_URL. See docs/fleet.md.")
    _address(url)
    for name in _FOREIGN:
        os.environ.pop(name, None)
    app = Celery("farm", broker=_verifying(url), set_as_current=False)
    timeouts = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS}
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        # Leases do the recovery. A late ack would have a long attempt delivered again.
        task_acks_late=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={**timeouts, "socket_keepalive": True, **transport_options},
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def _verifying(url: str) -> str:
    """Left to itself, kombu takes any certificate. What the URL says in so many words still wins."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    # kombu would take a misspelling for "none".
    demand = options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    if demand not in ("required", "optional", "none"):
        raise UserError("in FARM_BROKER_URL, ssl_cert_reqs should be 'required' or 'none'.")
    options.setdefault("ssl_check_hostname", "false" if demand == "none" else "true")
    for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if name in options and not os.access(options[name], os.R_OK):
            raise UserError(f"in FARM_BROKER_URL, {name} names {options[name]}, which cannot be read.")
    return parts._replace(query=urlencode(options)).geturl()


def _address(url: str) -> str:
    """Without the password, so that it can be shown."""
    try:
        parts = urlsplit(url)
        if "@" not in parts.path + parts.query + parts.fragment:
            if parts.scheme in ("redis", "rediss") and parts.hostname:
                return f"{parts.hostname}:{parts.port or 6379}"
            if parts.scheme == "redis+socket":
                return parts.path
    except ValueError:
        pass
    raise UserError("FARM_BROKER_URL should look like redis://:PASSWORD@HOST:6379/0, with / ? and # escaped.")


class Broker:
    """The sending side. It fails quickly, since what was not sent is sent again."""

    def __init__(self, url: str | None) -> None:
        self._app = celery_app(url, max_retries=0)
        self.address = _address(url or "")

    def send(self, store_id: str, leases: Sequence[Lease]) -> None:
        with self._explained(), self._app.producer_or_acquire() as producer:
            for lease in leases:
                queue = queue_name(store_id, lease.worker)
                self._app.send_task(
                    RUN_ATTEMPT,
                    args=[lease.attempt_id],
                    queue=queue,
                    retry=False,
                    producer=producer,
                    ignore_result=True,
                )

    def check(self) -> None:
        with self._explained(), self._app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (KombuError, RedisError, OSError) as error:
            advice = _CERTIFICATE_ADVICE if "CERTIFICATE_VERIFY_FAILED" in str(error) else ""
            raise ServiceError(f"Redis at {self.address} cannot be used: {error}{advice}") from None
