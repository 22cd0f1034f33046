"""The judgements that the scheduler makes itself, where there is no evidence to judge."""

import structlog

from farm.checks.findings import internal_error
from farm.checks.judge import ruling
from farm.model.ids import show_id
from farm.model.verdict import Finding, Judgement, Verdict


def cancelled() -> Judgement:
    return ruling(Finding(code="cancelled", verdict=Verdict.CANCELLED, message="The run was cancelled."))


def past_deadline() -> Judgement:
    message = "The run's deadline passed while this task waited for a device."
    next_step = "`farm inventory list` shows what keeps each device; `farm resume` tries again."
    return ruling(Finding(code="deadline", verdict=Verdict.LOST, message=message, next_step=next_step))


def no_device(reasons: str) -> Judgement:
    message = f"No device is left that could run it: {reasons}"
    next_step = "Bring one back, then run `farm resume`."
    return ruling(Finding(code="no-device", verdict=Verdict.LOST, message=message, next_step=next_step))


def worker_lost(worker: str | None, seconds: float) -> Judgement:
    message = f"Worker {worker} gave no sign of life for {seconds:g} s."
    return ruling(Finding(code="worker-lost", verdict=Verdict.LOST, message=message, retry="lost"))


def interrupted() -> Judgement:
    message = "The process that ran this attempt was killed."
    return ruling(Finding(code="interrupted", verdict=Verdict.LOST, message=message, retry="lost"))


def reboots_device(times: int) -> Judgement:
    return ruling(
        Finding(
            code="reboots-device",
            verdict=Verdict.FAILED,
            message=f"The device rebooted {times} times while the engine ran.",
            next_step="The usual cause is a model too large for its memory, or a driver that crashes.",
            signature="reboots-device",
        )
    )


def broke(doing: str, error: Exception) -> Judgement:
    structlog.get_logger().error(f"{doing} failed", exc_info=error)
    return ruling(internal_error(doing, error))


def model_is_wrong(task_id: int) -> Judgement:
    task = show_id("task", task_id)
    return ruling(
        Finding(
            code="model-wrong",
            verdict=Verdict.WRONG,
            message=f"Not measured: this model's output is wrong ({task}), so its speed would mean nothing.",
            next_step=f"farm show {task}",
        )
    )
