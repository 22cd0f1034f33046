"""Likely mistakes in a job. They are warnings, since another inventory or other variables may excuse them."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from farm.checks.failure_rules import rules_for
from farm.config.job import Source
from farm.config.yaml_tree import Place
from farm.model.verdict import Verdict
from farm.planning.job_file import JobFile
from farm.sdk.placeholders import placeholders


def likely_mistakes(file: JobFile, excludes_used: set[int], models_used: Collection[str]) -> Iterator[str]:
    job, where = file.job, file.document.where
    for index in sorted(set(range(len(job.exclude))) - excludes_used):
        yield f"{where(('exclude', index))}: this excludes no task. Check its spelling."
    is_needed = any(map(file.uses_models, file.kinds))
    for name in sorted(job.models.keys() - models_used):
        # A job that has models for the lab and for real devices always leaves some out.
        if is_needed and job.models[name].when.simulated:
            continue
        why = (
            "Check its `when` and `quantization`." if is_needed else "None of this job's tasks uses a model."
        )
        yield f"{where(('models', name))}: no device gets {name}. {why}"
    for engine in file.engines:
        yield from _unused_sources(file, (*engine.place, "from"), engine.entry.sources, "engines")
    for name, entry in job.models.items():
        yield from _unused_sources(file, ("models", name, "from"), entry.sources, "models")
    for name, sources in job.files.items():
        yield from _unused_sources(file, ("files", name), sources, "files")
    codes = [*Verdict, *(rule.code for rule in rules_for(job.failure_rules))]
    for index, expected in enumerate(job.expect):
        yield from _misspelt(file, ("expect", index), expected.failure, codes)
    lines: dict[Place, Sequence[str]] = {("setup",): job.setup, ("teardown",): job.teardown}
    lines |= {(*engine.place, "args"): engine.entry.args for engine in file.engines}
    lines |= {(kind, "args"): section.args for kind, section in job.sections.items()}
    for place, texts in lines.items():
        for name in placeholders(texts):
            yield from _misspelt(file, place, name, list(job.files))


def _unused_sources(file: JobFile, place: Place, sources: Sequence[Source], section: str) -> Iterator[str]:
    for index, source in enumerate(sources):
        covering = (at for at, earlier in enumerate(sources[:index]) if earlier.when.covers(source.when))
        if (earlier := next(covering, None)) is not None:
            yield (
                f"{file.document.where((*place, index))}: source {index + 1} is never used: 'from' takes the "
                f"first that suits a device, and source {earlier + 1} always comes first. "
                f"Give each a `when`, or list them apart under '{section}' to run them all."
            )


def _misspelt(file: JobFile, place: Place, word: str, known: Sequence[str]) -> Iterator[str]:
    if word not in known and (near := get_close_matches(word, known, 1, 0.8)):
        yield f"{file.document.where(place)}: '{word}' looks like a slip for '{near[0]}'."
