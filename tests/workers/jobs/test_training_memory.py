import re

from filelock import FileLock
from sparsight.models.detection.options import Options
from sparsight.models.detection.training.memory import needed_bytes
from sparsight.models.store.jobs.records import get_status
from sparsight.workers.jobs.training import prepare_training
from sparsight.workers.jobs.training_memory import room_in_control_groups
from sparsight.workers.queue.waiting import result_of, wait_for_job

from harness.processes import wait_until

NEEDED_MB = needed_bytes(12, 96, 128, 1, 1, Options.of("sparse")) / 1e6


def test_a_training_that_cannot_fit_is_refused_with_the_figure(site, cli, dataset):
    site.values["max_training_mb"] = 1
    refused = cli("train", "part", dataset / "train/good", "--method", "sparse")
    assert refused.code == 3
    assert re.search(f"12 images of 128×96 needs about {NEEDED_MB:,.0f} MB.* 1 MB", refused.err)


def test_large_trainings_take_turns(site, dataset):
    site.values["max_training_mb"] = round(NEEDED_MB) + 1
    service = site.service()
    with FileLock(site.settings.folder("locks") / "training"):
        job_id = prepare_training(service, "new", [dataset / "train/good"], {"method": "sparse"})()
        wait_until(lambda: "waiting" in str(service.database.query(get_status, job_id).stage))
    assert result_of(wait_for_job(service, job_id))["active"]


def test_every_limit_above_a_container_counts(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/docker/1\n1:cpu:/\n0::/pod/box\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "700\n",
        "sys/fs/cgroup/memory/memory.stat": "total_cache 500\ntotal_rss 200\n",
        "sys/fs/cgroup/pod/box/memory.max": "max\n",
        "sys/fs/cgroup/pod/box/memory.stat": "anon 10\n",
        "sys/fs/cgroup/pod/memory.max": "1000\n",
        "sys/fs/cgroup/pod/memory.stat": "anon 100\nfile 800\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(room_in_control_groups(tmp_path)) == [500, 900]
