"""`reference: baseline`: a build is checked against the baseline's, on the same device."""

from collections.abc import Mapping

from farm.artifacts.cache import Cache
from farm.config.job import Reference
from farm.engines.llama_cpp.build import PERPLEXITY
from farm.kinds.correctness.planning.limits import baseline_limits, overridden
from farm.kinds.correctness.planning.reference import PASSAGE_FILE
from farm.model.artifact import Artifact
from farm.model.prompts import Limits
from farm.model.task import BASELINE_BUILD, BASELINE_MODEL, Baseline
from farm.model.values import Param
from farm.planning.job_file import JobFile
from farm.planning.variants import Kit, Offer
from farm.sdk.engine import PASSAGE


class BaselineReference:
    """For one model on one engine other than the baseline."""

    def __init__(self, file: JobFile, offer: Offer, baseline: Offer, cache: Cache | None) -> None:
        self._section = file.section("correctness")
        self._offer = offer
        self._baseline = baseline
        self._kits = {kit.device.name: kit for kit in baseline.kits}
        self._cache = cache

    def covers(self, kit: Kit) -> bool:
        return kit.device.name in self._kits

    def task(self, point: Mapping[str, Param]) -> Baseline:
        engine = self._baseline.engine
        # One answer to each prompt is reference enough.
        shared = {name: point[name] for name in engine.axes["correctness"] if name in point}
        return Baseline(
            engine=engine.name,
            engine_kind=engine.entry.kind,
            settings=engine.settings,
            params={**shared, **engine.own_params["correctness"], "repeats": 1},
            args=engine.entry.args + self._section.args,
            env=engine.entry.env | self._section.env,
        )

    def limits(self, kit: Kit, reference: Reference) -> Limits:
        same_file = kit.model == self._kits[kit.device.name].model
        usual = baseline_limits(self._offer.quantization, self._baseline.quantization, same_file=same_file)
        return overridden(usual, reference)

    def files(self, kit: Kit) -> dict[str, Artifact]:
        theirs = self._kits[kit.device.name]
        files = {
            BASELINE_BUILD: theirs.build,
            BASELINE_MODEL: theirs.model if theirs.model != kit.model else None,
        }
        engines = (self._offer.engine.engine, self._baseline.engine.engine)
        if self._cache and all(PERPLEXITY in each.programs("correctness") for each in engines):
            files[PASSAGE] = self._cache.add_file(PASSAGE_FILE, name=PASSAGE_FILE.name)
        return {role: file for role, file in files.items() if file}
