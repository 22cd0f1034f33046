"""Everything that an engine or a platform in another package needs. docs/engines.md describes it."""

from farm.model.artifact import ModelFacts
from farm.model.device import Device, DeviceFacts
from farm.model.errors import DeviceError, UserError
from farm.model.evidence import Step, StepResult
from farm.model.heat import Clock, Reading, RestLimits
from farm.model.observation import Answer, Block, Divergence, Measurement, Observation, Placement
from farm.model.prompts import Token
from farm.model.task import Kind, TaskSpec
from farm.model.values import Frozen
from farm.model.verdict import DECODE, PREFILL
from farm.sdk.engine import ChatSetup, Engine, NoSettings, Workspace
from farm.sdk.output import decode
from farm.sdk.questions import Question, questions

__all__ = [
    "DECODE",
    "PREFILL",
    "Answer",
    "Block",
    "ChatSetup",
    "Clock",
    "Device",
    "DeviceError",
    "DeviceFacts",
    "Divergence",
    "Engine",
    "Frozen",
    "Kind",
    "Measurement",
    "ModelFacts",
    "NoSettings",
    "Observation",
    "Placement",
    "Question",
    "Reading",
    "RestLimits",
    "Step",
    "StepResult",
    "TaskSpec",
    "Token",
    "UserError",
    "Workspace",
    "decode",
    "questions",
]
