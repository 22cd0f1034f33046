"""All that an engine, a kind of task, a transport or a platform needs. docs/plugins.md describes it."""

from farm.config.job import Section
from farm.model.artifact import ModelFacts
from farm.model.device import Device, DeviceFacts
from farm.model.errors import DeviceError, UserError
from farm.model.evidence import IMPORTED, Evidence, Step, StepResult
from farm.model.heat import Clock, Reading, RestLimits
from farm.model.metric import BUILT_IN_METRICS, metric_type
from farm.model.names import names_experts, quantization_of, split_model_name
from farm.model.observation import NO_OUTCOME, Answer, Block, Divergence, Measurement, Observation, Placement
from farm.model.operators import CaseStatus, OperatorCase, OperatorGoal, OperatorReport
from farm.model.patterns import find_all, matching
from farm.model.prompts import PlannedPrompt, Token
from farm.model.result import JudgedTask
from farm.model.serving import POINT_PARAMETERS, Listener
from farm.model.task import FARMS_OWN_PARAMETERS, Kind, TaskSpec
from farm.model.values import AnyCase, Duration, Frozen, Name, Param, Pattern, Word, number_or_text
from farm.model.verdict import DECODE, LOAD_TIME, PERPLEXITY, PREFILL, TTFT, Better, Finding, Verdict
from farm.sdk.arguments import ArgumentError, flags_in, refuse_overrides, refuse_sweeps
from farm.sdk.case import Case
from farm.sdk.engine import LOGITS, PASSAGE, ChatSetup, Engine, NoSettings, Workspace
from farm.sdk.hexagon import build_folders, dsp_environment
from farm.sdk.kind import Planning, RunningAttempt, TaskDraft, TaskKind
from farm.sdk.output import (
    NUMBER,
    by_shape,
    decode,
    is_crash,
    mean_and_stdev,
    number,
    strip_ansi,
    summarise,
    table_cells,
    whole_number,
)
from farm.sdk.placeholders import fill, placeholders
from farm.sdk.questions import Question, questions, refuse_unaskable
from farm.sdk.serving import observe_served, served_steps, server_capacity
from workers.platforms.protocol import Platform
from workers.transports.program import ProgramTransport
from workers.transports.protocol import Completed, Transport

# fmt: off
__all__ = [
    "BUILT_IN_METRICS", "DECODE", "FARMS_OWN_PARAMETERS", "IMPORTED", "LOAD_TIME", "LOGITS", "NO_OUTCOME",
    "NUMBER", "PASSAGE", "PERPLEXITY", "POINT_PARAMETERS", "PREFILL", "TTFT", "Answer", "AnyCase",
    "ArgumentError", "Better", "Block", "Case", "CaseStatus", "ChatSetup", "Clock", "Completed", "Device",
    "DeviceError", "DeviceFacts", "Divergence", "Duration", "Engine", "Evidence", "Finding", "Frozen",
    "JudgedTask", "Kind", "Listener", "Measurement", "ModelFacts", "Name", "NoSettings", "Observation",
    "OperatorCase", "OperatorGoal", "OperatorReport", "Param", "Pattern", "Placement", "PlannedPrompt",
    "Planning", "Platform", "ProgramTransport", "Question", "Reading", "RestLimits", "RunningAttempt",
    "Section", "Step", "StepResult", "TaskDraft", "TaskKind", "TaskSpec", "Token", "Transport", "UserError",
    "Verdict", "Word", "Workspace", "build_folders", "by_shape", "decode", "dsp_environment", "fill",
    "find_all", "flags_in", "is_crash", "matching", "mean_and_stdev", "metric_type", "names_experts",
    "number", "number_or_text", "observe_served", "placeholders", "quantization_of", "questions",
    "refuse_overrides", "refuse_sweeps", "refuse_unaskable", "served_steps", "server_capacity",
    "split_model_name", "strip_ansi", "summarise", "table_cells", "whole_number",
]
# fmt: on
