from pathlib import Path

from farm.lab import standins
from farm.report.matrix import build_matrix

JOB = Path(__file__).parents[2] / "jobs/ascend-support.yaml"


def test_the_example_job_maps_a_simulated_cann_build_over_both_npus(workbench, lab):
    lab.add_server("atlas-1", npus=2)
    workbench.use(lab)
    workbench.set(standins.variables(lab.root / "standins"))
    results = workbench.run(JOB)
    matrix = build_matrix(results)
    assert matrix.columns == ("f16", "q8_0", "q4_0")
    assert {row[0].row: [cell.words for cell in row] for row in matrix.cells} == {
        "sim-dense": ["working", "working", "working"],
        "sim-partial-rope": ["failed", "failed", "untested"],
        "sim-softcap": ["CPU fallback", "failed", "wrong"],
    }
    assert "n_dims == src0->ne[0]" in matrix.causes[0].signature
    assert matrix.cells[2][2].causes == ("repeating-output (stage: backend)",)
    assert {slot for result in results for slot in result.slots} == {"npu0", "npu1"}
    assert matrix.simulated
