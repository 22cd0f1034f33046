"""Finds the first build with a fault. A faulty run shows that a build has it, but a clean one proves little.

So a build is cleared by as many clean runs as the fault's own rate calls for.
"""

from collections.abc import Mapping

from farm.model.bisection import Conclusion, Round, Symptom, Transition
from farm.model.verdict import Verdict
from farm.strategies.bisect.history import (
    FAULTS,
    History,
    Invocation,
    NextRounds,
    TooFewResultsError,
    doubt_about,
    middle,
)

_GRAVEST_FIRST = (*FAULTS, None)
_RUNS_FOR_A_RATE = 4
_RUNS_TO_SEE_IT_AGAIN = 20
_MOST_CLEAN_RUNS = 80
_RUNS_THAT_TELL_NOTHING = 2
# The chance of clearing a faulty build. On the way it may be high, since the last check undoes a mistake.
_ON_THE_WAY, _AT_THE_END = 0.2, 0.001


def search(history: History, symptom: Symptom) -> Conclusion | None:
    """None if the fault does not come again."""
    found = _first_with(history, symptom, history.last)
    # The last build without this fault may have a milder one, which is then an earlier step.
    while found and found.transitions and found.symptom:
        before, own = found.transitions[0].after, history.by_build(symptom.cell)
        milder = _milder_than(found.symptom) - {None, *(each.fault for each in own[0])}
        seen = next((each for each in own[before] if each.fault in milder), None)
        other = seen and Symptom(cell=symptom.cell, verdict=seen.fault, code=seen.code)
        earlier = other and _first_with(history, other, before)
        if not (earlier and earlier.transitions):
            break
        found = Conclusion(symptom=other, transitions=(*earlier.transitions, *found.transitions))
    return found


def _milder_than(symptom: Symptom) -> set[Verdict | None]:
    """A run with one of these verdicts went far enough to have shown the symptom."""
    return set(_GRAVEST_FIRST[_GRAVEST_FIRST.index(symptom.verdict) + 1 :])


def _first_with(history: History, symptom: Symptom, last: int) -> Conclusion | None:
    by_build = {build: own for build, own in history.by_build(symptom.cell).items() if build <= last}
    usual = {each.fault for each in by_build[0]} - {symptom.verdict, Verdict.FAILED, Verdict.WRONG}
    usual |= _milder_than(symptom)
    faulty = {build: sum(shows(each, symptom) for each in own) for build, own in by_build.items()}
    clean = {
        build: sum(each.fault in usual and not shows(each, symptom) for each in own)
        for build, own in by_build.items()
    }
    unusable = {*history.unbuilt} | {
        build
        for build, own in by_build.items()
        if len(own) - faulty[build] - clean[build]
        >= _RUNS_THAT_TELL_NOTHING + 2 * (faulty[build] + clean[build])
    }

    def run(build: int, between: tuple[int, int]) -> TooFewResultsError:
        round_ = Round(purpose="verdict", cell=symptom.cell, builds=(build,))
        return TooFewResultsError(NextRounds([round_], between, symptom))

    def needed(first: int, risk: float) -> int:
        return _clean_runs_needed(first, faulty, clean, risk)

    if faulty[last] < 2 and len(by_build[last]) >= _RUNS_TO_SEE_IT_AGAIN:
        return None
    if faulty[last] < 2 or len(by_build[last]) < _RUNS_FOR_A_RATE:
        raise run(last, (0, last))
    # A single sighting among many clean runs was the device's accident.
    high = min(
        build
        for build, count in faulty.items()
        if count > 1 or (count and build not in unusable and clean[build] < needed(build + 1, _AT_THE_END))
    )
    if 0 in unusable or (high == 0 and faulty[0] > 1):
        return Conclusion(
            symptom=symptom, reason="the good build has this fault too, or keeps failing otherwise"
        )
    cleared = [b for b in clean if b < high and b not in unusable and clean[b] >= needed(high, _ON_THE_WAY)]
    if not cleared:
        raise run(0, (0, last))
    low = max(cleared)
    if (build := middle(low, high, unusable)) is not None:
        raise run(build, (low, high))
    # The runs that led here were picked for their faults, and so overstate the rate.
    if faulty[high] < 2 or len(by_build[high]) < _RUNS_FOR_A_RATE:
        raise run(high, (low, high))
    if needed(high, _AT_THE_END) > _MOST_CLEAN_RUNS:
        if len(by_build[high]) < _MOST_CLEAN_RUNS / 2:
            raise run(high, (low, high))
        return Conclusion(symptom=symptom, reason="the fault comes too seldom to clear any build of it")
    if clean[low] < needed(high, _AT_THE_END):
        raise run(low, (low, high))
    return Conclusion(
        symptom=symptom,
        transitions=(Transition(after=low, until=high, doubt=doubt_about(low, high), symptom=symptom),),
    )


def shows(invocation: Invocation, symptom: Symptom) -> bool:
    """A wrong answer takes many forms. A failure of another class is a build that does not run."""
    if symptom.verdict == Verdict.FAILED:
        return symptom.code in (invocation.code, *invocation.codes)
    return invocation.fault == symptom.verdict


def _clean_runs_needed(first: int, faulty: Mapping[int, int], clean: Mapping[int, int], risk: float) -> int:
    """By Laplace's rule of succession, over the runs of the builds from `first` on."""
    seen, missed = (1 + sum(n for build, n in counts.items() if build >= first) for counts in (faulty, clean))
    chance, runs = 1.0, 0
    while chance > risk and runs <= _MOST_CLEAN_RUNS:
        chance, runs = chance * (missed + runs) / (seen + missed + runs), runs + 1
    return runs
