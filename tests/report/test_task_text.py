"""What the terminal and the pages share: error lines, questions and the queue's reasons."""

import pytest
from pydantic import TypeAdapter

from farm.model.evidence import Evidence, Step, StepResult
from farm.report.logs import step_logs
from farm.report.status import Status, read_status
from farm.report.task import TaskDetail, task_detail
from tests.checks.judging import judged, live
from tests.report.made_up import farm_says
from tests.web import troubled
from tests.web.synthetic import SyntheticFarm, spec


@pytest.mark.parametrize(
    ("log", "status", "line"),
    [
        (f"loading\n....{troubled.ERROR}\n#0 abort\n", 134, f"....{troubled.ERROR}"),
        ("loading\nwidget error 7\ncleaning up\nbye\n", 3, "widget error 7"),
        ("loading\nwarming up\n", 3, "warming up"),
        ("loading\nlayer 17\n\n", 137, "layer 17"),
    ],
)
def test_the_error_line_is_the_one_that_explains_the_failure(log, status, line):
    evidence = live("some output\n", log, step={"exit_status": status})
    (shown,) = step_logs(evidence, most_bytes=16, findings=judged(evidence).findings)
    assert (shown.error.stream, shown.error.line) == ("stderr", line)


def test_an_error_at_the_end_of_a_long_line_is_kept():
    evidence = live("", f"loading\n{'.' * 3000}{troubled.ERROR}\nbye\n", step={"exit_status": 134})
    (shown,) = step_logs(evidence, most_bytes=16, findings=judged(evidence).findings)
    assert shown.error.line.endswith(troubled.ERROR)
    assert "characters not shown" in shown.error.line


def test_the_step_that_failed_is_kept_among_many():
    steps = [StepResult(step=Step(name=str(lap), argv=("x",)), stdout=b"out") for lap in range(100)]
    steps[50] = steps[50].model_copy(update={"stderr": troubled.ERROR.encode(), "exit_status": 134})
    evidence = Evidence(task=spec("m"), steps=steps)
    logs = step_logs(evidence, most_bytes=1000, findings=judged(evidence).findings)
    assert [(log.name, log.after_skipping, bool(log.error)) for log in logs[20:22]] == [
        ("50", 30, True),
        ("80", 29, False),
    ]


def test_the_terminal_shows_questions_and_why_tasks_wait(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(tmp_path))
    farm = SyntheticFarm(f"sqlite:///{tmp_path}/farm.db")
    for name in ("phone-a", "phone-b"):
        farm.add_device(name)
    troubled.add_questions(farm)
    troubled.add_queue(farm)
    farm.now += 3600  # So that its processes count as alive however slow this test is.
    farm.start()
    assert "question: What is the capital of France?\n    answer: Paris, of course.\n" in farm_says(
        "show", "t1"
    )
    assert "Stuck: phone-b is offline" in farm_says("show", "t29")
    assert farm_says("queue", "--limit", 1).splitlines()[1].split()[:4] == ["14", "stuck", "r2", "phone-b"]
    with farm.database.read() as tx:
        for kind, value in ((TaskDetail, task_detail(tx, "t1")), (Status, read_status(tx))):
            adapter = TypeAdapter(kind)
            sent = adapter.dump_json(value)
            assert adapter.dump_json(adapter.validate_json(sent)) == sent
    farm.database.close()
