"""A bisection on a synthetic farm, driven by the real strategy."""

from farm.model.bisection import Bisection, Build, Cell, Conclusion
from farm.model.plan import PlannedTask, Pool
from farm.report.bisection import read_bisection
from farm.store import bisections, runs, tasks
from tests.web.synthetic import CRASH, spec


class Search:
    """From `first_bad` on, builds crash, or with `slow` lose a fifth of their speed."""

    def __init__(self, farm, *, builds, first_bad, unbuilt=(), subject="", slow=False):
        self._farm, self._first_bad = farm, first_bad
        self._fault = {"speed": 32} if slow else {"findings": [CRASH]}
        self._id = farm.submit("bisect nightly", [], ["phone-a"])
        self.run = f"r{self._id}"
        every = [
            Build(
                name=f"builds/b{at}",
                label=f"b{at}",
                subject=subject,
                failure="no build" if at in unbuilt else None,
            )
            for at in range(builds)
        ]
        with farm.database.write() as tx:
            pool = runs.add_pool(tx, self._id, Pool("phones", {"phone-a": 0}))
            cell = Cell(spec=spec("gemma"), pool_id=pool)
            bisections.create(
                tx, self._id, Bisection(builds=every, cells=[cell], target=farm.facts["phone-a"])
            )

    def finish(self):
        while self.advance():
            pass
        self._farm.start()

    def advance(self):
        """Runs the next rounds, if there are any."""
        with self._farm.database.write() as tx:
            view = read_bisection(tx, self.run)
            search, state = view.search, view.state
            if isinstance(state, Conclusion):
                bisections.save(tx, self._id, search.model_copy(update={"conclusion": state}))
                bisections.set_finished(tx, self._id, finished=True)
                return False
            added = [
                each.model_copy(update={"tasks": self._tasks(tx, search, each)}) for each in state.rounds
            ]
            bisections.save(tx, self._id, search.model_copy(update={"rounds": (*search.rounds, *added)}))
        self._farm.work(lambda task, _: self._fault if int(task.engine[1:]) >= self._first_bad else {})
        return True

    def _tasks(self, tx, search, round_):
        planned = [PlannedTask(spec("gemma", engine=f"b{at}"), 0) for at in round_.builds]
        return tuple(tasks.insert_planned(tx, self._id, [search.cells[0].pool_id], planned))
