"""A short version of `benchmarks/cell_fault_run.py`."""

from cell_fault_run import fault_run


def test_no_fault_gives_a_false_pass_or_another_parts_verdict(tmp_path, detector):
    problems, counts = fault_run(
        tmp_path, detector, triggers=50, mishaps=1, kills=1, deadline_ms=1500
    )
    assert problems == []
    assert counts["pass"]
    assert counts["reject"]
    assert counts["error"] >= 4
