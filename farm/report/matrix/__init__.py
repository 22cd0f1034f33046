"""The support matrix: what works where, and the causes of what does not."""

from farm.report.matrix.build import build_matrix
from farm.report.matrix.view import Cause, CellChange, Matrix, MatrixCell, State

__all__ = ["Cause", "CellChange", "Matrix", "MatrixCell", "State", "build_matrix"]
