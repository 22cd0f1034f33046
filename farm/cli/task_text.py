"""What `farm show` prints."""

import textwrap

from farm.cli.output import paint, print_finding, print_table, say
from farm.model.evidence import Evidence
from farm.model.values import format_size
from farm.model.verdict import Metric
from farm.report import wording
from farm.report.answers import Question
from farm.report.logs import step_ending
from farm.report.operators.counts import case_counts, in_words
from farm.report.results import SIMULATED, verdict_cell
from farm.report.table import Table, printable
from farm.report.task import AttemptDetail, TaskDetail, command_line, trace_table

_TRACE_ROWS = 12
_MOST_STEPS = 12
_LONGEST_COMMAND = 4000


def print_task(detail: TaskDetail) -> None:
    result, verdict = detail.result, verdict_cell(detail.result)
    title = f"{result.task} of {result.run}: {result.engine} {wording.subject(result)}"
    print(f"{printable(title)}  {paint(verdict.tone, verdict.text)}")
    if result.source:
        say(f"Imported from {result.source}")
    if result.simulated:
        say(SIMULATED)
    if waiting := detail.waiting:
        say(f"{'Stuck' if waiting.stuck else 'Waiting'}: {waiting.reason}")
    last = detail.attempts[-1].record.judgement if detail.attempts else None
    # These come from the rest of the run, or from the scheduler.
    for finding in result.findings:
        if last is None or finding not in last.findings:
            print_finding(finding)
    for attempt in detail.attempts:
        say()
        _print_attempt(
            attempt, final=dict(result.metrics) if attempt.record.number == result.attempts else {}
        )


def _print_attempt(attempt: AttemptDetail, final: dict[str, Metric]) -> None:
    record, judgement = attempt.record, attempt.record.judgement
    state = judgement.verdict if judgement else record.phases[-1][0] if record.phases else "starting"
    where = f" on {wording.place(record.device, record.slots)}" if record.device else ""
    took = f", {wording.span(record.ended_at - record.leased_at)}" if record.ended_at else ""
    heading = f"Attempt {record.number} ({attempt.id}){where}, {wording.when(record.leased_at)}{took}"
    print(f"{printable(heading)}: {paint(state, state)}")
    if judgement:
        for label, metric in wording.labelled(final or judgement.metrics):
            samples = f"  ({', '.join(map(wording.number, metric.samples[:20]))})" if metric.samples else ""
            source = f", {wording.source(metric)}" if metric.source else ""
            say(f"  {label}: {wording.measured(metric)}{source}{samples}")
        if judgement.operators:
            say(f"  operator cases: {in_words(case_counts(judgement.operators))}")
        for finding in judgement.findings:
            print_finding(finding, "  ")
    for question in attempt.questions:
        _print_question(question)
    if attempt.evidence:
        _print_evidence(attempt.evidence)


def _print_question(question: Question) -> None:
    lines = [("question", question.text)]
    for reply in question.replies:
        remarks = "; ".join(filter(None, (reply.unmet, reply.remark)))
        lines.append(("answer", (reply.text or "(empty)") + (remarks and f"  [{remarks}]")))
    more = {"answer": question.why_no_reply, "expected": question.expected}
    lines += [(label, text) for label, text in more.items() if text]
    if question.reference_answer is not None:
        lines.append(("reference", question.reference_answer.strip()))
    for label, text in lines:
        heading = f"  {label}: " if label == "question" else f"    {label}: "
        say(heading + textwrap.indent(text, " " * len(heading)).lstrip(" "))


def _print_evidence(evidence: Evidence) -> None:
    if facts := evidence.device:
        say(f"  device: {', '.join(filter(None, (facts.model, facts.soc, facts.os, facts.driver)))}")
    inputs = evidence.inputs
    for role, artifact in (("build", inputs.build), ("model", inputs.model), *inputs.job_files.items()):
        if artifact:
            say(f"  {role}: {artifact.origin or artifact.name} ({artifact.digest[:12]})")
    if gate := evidence.gate:
        start = "".join(f", {name} {value:z.1f} °C" for name, value in gate.reading.temperatures.items())
        say(f"  start: after waiting {wording.span(gate.waited)}{start}")
    steps = () if evidence.imported else evidence.all_steps
    for result in steps[:_MOST_STEPS]:
        line = command_line(result.step)
        say(f"  $ {line[:_LONGEST_COMMAND]}{'…' * (len(line) > _LONGEST_COMMAND)}\n    {step_ending(result)}")
    if more := len(steps[_MOST_STEPS:]):
        say(f"  and {wording.counted(more, 'more step')}, which `farm logs` shows")
    for file in evidence.collected:
        say(f"  collected: {file.name} ({format_size(file.size or 0)})")
    trace: Table = trace_table(evidence.trace, _TRACE_ROWS)
    if len(trace.columns) > 1:
        print_table(trace, "  ")
