"""`sparsight worker` with a wait in each evaluation, for `tuning_fleet.py busy`.

Arguments: the number of processes, the seconds to wait, and a file for each wait's start time.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
from celery import signals
from sparsight.api.cli import run
from sparsight.models import Detector
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.tuning.learning import learn
from sparsight.models.tuning.scoring import Table, score_image
from sparsight.workers.jobs import KINDS
from sparsight.workers.jobs.tuning import tasks


def main() -> int:
    processes, wait_s, log = sys.argv[1], float(sys.argv[2]), Path(sys.argv[3])

    def slowly(*arguments: Any, **options: Any) -> Iterator[tuple[float, Table]]:
        for scored in score_image(*arguments, **options):
            with log.open("a") as file:
                print(time.time(), file=file)
            time.sleep(wait_s)
            yield scored

    def fork(sender: Any, **_: object) -> None:
        sender.pool_start_method = "fork"

    # Forking a process that has loaded everything spares a small machine 32 cold starts.
    cv2.setNumThreads(0)
    shots = [SimulatedPart((48, 64)).render(index) for index in range(6)]
    detector = Detector.train([shot.image for shot in shots[1:]], method="paper")
    learn(detector, [shots[0].image], [shots[0].mask])
    KINDS.get("tune")
    signals.worker_init.connect(fork, weak=False)
    tasks.score_image = slowly
    return run(["worker", "--concurrency", processes])


if __name__ == "__main__":
    sys.exit(main())
