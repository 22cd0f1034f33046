"""One step of the scheduler. Steps exclude each other in the store, so any number of schedulers is safe."""

from collections.abc import Callable

from farm.scheduler import recovery
from farm.scheduler.attempt_end import settle
from farm.scheduler.dispatch import dispatch
from farm.scheduler.run_end import end_finished_runs
from farm.store import attempts
from farm.store.database import Database, Transaction
from farm.store.leases import Lease

_CHORE_PERIOD = 0.5


class Scheduler:
    def __init__(
        self,
        database: Database,
        *,
        lease_seconds: float,
        knows_health: Callable[[Transaction], bool] = lambda _: True,
    ) -> None:
        """Until `knows_health`, what the store says of devices may be old, and none is given up."""
        self._knows_health = knows_health
        self._database = database
        self._lease_seconds = lease_seconds
        self._last_step = 0.0
        self._last_chores = 0.0
        self._watching_since = 0.0

    def step(self) -> list[Lease]:
        """Returns the attempts to hand to their workers, now that the transaction has been committed."""
        with self._database.write() as tx:
            if tx.now - self._last_step > self._lease_seconds / 2:
                self._watching_since = tx.now
            delivered = attempts.in_state(tx, "delivered")
            # A device that has just come free should not wait for the chores.
            is_due = abs(tx.now - self._last_chores) >= _CHORE_PERIOD * (4 if delivered else 1)
            to_resend = self._chores(tx) if is_due else []
            settle(tx, attempts.in_state(tx, "delivered") if is_due else delivered)
            end_finished_runs(tx)
            to_send = [*to_resend, *dispatch(tx)]
        # Only now: on a full disk it is the commit that fails, and the heartbeats' with it.
        self._last_step = tx.now
        return to_send

    def _chores(self, tx: Transaction) -> list[Lease]:
        self._last_chores = tx.now
        # After an outage of the store every lease looks silent, so the workers get time to speak first.
        if tx.now - self._watching_since >= self._lease_seconds / 2:
            recovery.expire_leases(tx, self._lease_seconds)
        recovery.withdraw_undeliverable(tx)
        if self._knows_health(tx):
            recovery.give_up_on_devices(tx)
        return recovery.unclaimed(tx)
