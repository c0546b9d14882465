from concurrent.futures import ThreadPoolExecutor

from swarm.workspace.turns import Turns
from tests.support.project import PATIENCE
from tests.swarm.bench import wait_until


def test_the_lowest_rank_goes_next_however_late_it_came():
    turns, order = Turns(1, seconds=600), []

    def go(rank):
        with turns.take(rank):
            order.append(rank)

    with ThreadPoolExecutor(3) as threads, turns.take(9):
        for count, rank in enumerate((3, 2, 1), 1):
            threads.submit(go, rank)
            wait_until(lambda count=count: len(turns._waiting) == count)
    assert order == [1, 2, 3]


def test_a_turn_that_hangs_stops_counting():
    turns, order = Turns(1, seconds=0.05), []

    def go():
        with turns.take(1):
            order.append("second")

    with ThreadPoolExecutor(1) as threads, turns.take(0):
        threads.submit(go).result(PATIENCE)
        order.append("first")
    assert order == ["second", "first"]
