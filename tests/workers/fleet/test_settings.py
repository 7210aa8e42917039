import ssl
import subprocess
import sys

import pytest
from sparsight.workers.queue.redis_broker import RedisBroker

HANG = """
import re
from sparsight.workers.queue.time_limit import exiting_after, run_within

with exiting_after(0.2):
    run_within(0.1, lambda: re.match("(a*)*b", 60 * "a"))
"""


@pytest.mark.parametrize("scheme", ["redis", "rediss"])
def test_redis_over_tls_checks_the_certificate(scheme):
    broker = RedisBroker(f"{scheme}://localhost/0", print)  # nothing connects
    for connection in (broker.app.connection_for_read(), broker.app.connection_for_write()):
        verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        assert connection.ssl == (scheme == "rediss" and verified)


def test_a_job_that_hangs_with_the_interpreters_lock_ends_its_process():
    ended = subprocess.run([sys.executable, "-c", HANG], capture_output=True, text=True)
    assert (ended.returncode, "Timeout (0:00:00.2" in ended.stderr) == (1, True), ended.stderr
