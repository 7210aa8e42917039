import threading

import pytest
from sparsight.workers.jobs.read_ahead import reading_ahead


def test_a_pass_is_read_ahead_and_nothing_twice():
    loads = []

    def load(index):
        loads.append((index, threading.current_thread() is caller))
        return index * 10

    caller, sample = threading.current_thread(), [0, 4, 9]
    order = sample + [index for index in range(10) if index not in sample]
    with reading_ahead(load, 10, ahead=2) as read:
        assert [read(index) for index in order] == [index * 10 for index in order]
    assert sorted(loads) == [(index, index in sample) for index in range(10)]


def test_an_error_waits_for_its_own_turn():
    with reading_ahead(lambda index: 1 / (index - 2), 4, ahead=2) as read:
        assert [read(0), read(1)] == [-0.5, -1]
        with pytest.raises(ZeroDivisionError):
            read(2)
