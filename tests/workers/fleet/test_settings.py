import ssl
import subprocess
import sys

import pytest
from sparsight.workers.queue.redis_broker import RedisBroker

HANG = """
import threading, types
from celery import current_app
from sparsight.workers.fleet import pool_process
from sparsight.workers.jobs import KINDS

KINDS.homes["inspect"] = "__main__:QUICK"
QUICK = types.SimpleNamespace(time_limit_s=0.2)
pool_process._own_service = lambda: None
pool_process.run_jobs = lambda *_: threading.Event().wait(60)
current_app.tasks["sparsight.inspect"].apply((1, "queue", 0))
"""


@pytest.mark.parametrize("scheme", ["redis", "rediss"])
def test_redis_over_tls_checks_the_certificate(scheme):
    broker = RedisBroker(f"{scheme}://localhost/0", print)  # nothing connects
    for connection in (broker.app.connection_for_read(), broker.app.connection_for_write()):
        verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        assert connection.ssl == (scheme == "rediss" and verified)


def test_a_job_past_its_time_limit_ends_its_pool_process():
    ended = subprocess.run([sys.executable, "-c", HANG], capture_output=True, text=True)
    assert (ended.returncode, "Timeout (0:00:00.2" in ended.stderr) == (1, True), ended.stderr
