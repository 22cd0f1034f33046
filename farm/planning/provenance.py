"""What a run records of its job file, and of the CI job that submits it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from farm.config.document import Document
from farm.config.secret_values import as_sent, masked
from farm.model.errors import UserError
from farm.model.plan import Plan
from farm.model.provenance import LONGEST_NOTE, CiJob, Provenance, checked_labels
from farm.model.secrets import without_assigned_secrets, without_private_parts
from farm.planning.job_file import JobFile

# The commit and the link, as GitHub Actions, GitLab, Buildkite, CircleCI and Jenkins give them.
_CI_SYSTEMS = (
    ("{GITHUB_SHA}", "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}"),
    ("{CI_COMMIT_SHA}", "{CI_JOB_URL}"),
    ("{BUILDKITE_COMMIT}", "{BUILDKITE_BUILD_URL}"),
    ("{CIRCLE_SHA1}", "{CIRCLE_BUILD_URL}"),
    ("{GIT_COMMIT}", "{BUILD_URL}"),
)


def provenance_of(file: JobFile) -> Provenance:
    def public(values: Mapping[str, str]) -> dict[str, str]:
        return {name: public_text(value, file.document) for name, value in values.items()}

    return Provenance(
        labels=public(file.job.labels),
        engine_labels={each.name: public(each.entry.labels) for each in file.engines},
        variables=public(file.document.variables),
    )


def public_text(text: str, document: Document | None) -> str:
    secrets = document.secret_values if document else ()
    return without_private_parts(masked(as_sent(text), secrets).decode(errors="replace"))


def public_job_text(document: Document) -> str:
    """It holds what no task does: comments, defaults and the commands that ran on the submitter's host."""
    return without_assigned_secrets(public_text(document.text, document), document.secrets)


def check_remarks(labels: Mapping[str, str], note: str | None) -> None:
    try:
        checked_labels(dict(labels))
    except ValueError as error:
        raise UserError(f"--label: {error}.") from None
    if len(note or "") > LONGEST_NOTE:
        raise UserError(f"--note: it is longer than {LONGEST_NOTE:,} characters. Shorten it.")


def with_remarks(
    plan: Plan,
    labels: Mapping[str, str],
    note: str | None,
    ci: CiJob | None,
    document: Document | None = None,
) -> Plan:
    known = plan.provenance
    every = known.labels | {name: public_text(value.strip(), document) for name, value in labels.items()}
    note = public_text((note or "").strip(), document) or known.note
    check_remarks(every, note)
    return replace(plan, provenance=known.model_copy(update={"labels": every, "note": note, "ci": ci}))


def ci_job() -> CiJob | None:
    """The one that this process is part of."""
    for templates in _CI_SYSTEMS:
        commit, url = (_from_environment(each) for each in templates)
        for link in (url, None):
            with suppress(ValueError):
                if commit or link:
                    return CiJob(commit=commit, url=link)
    return None


def _from_environment(template: str) -> str | None:
    try:
        return public_text(template.format_map(os.environ).strip(), None) or None
    except KeyError:
        return None
