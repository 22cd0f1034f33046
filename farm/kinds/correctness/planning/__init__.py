"""Works out on the host what a correctness task must find: ids, reference answers, logits and limits."""

from farm.kinds.correctness.planning.planner import Checked, CorrectnessPlanner

__all__ = ["Checked", "CorrectnessPlanner"]
