import pytest
from sparsight.models.settings import Settings
from sparsight.models.store.errors import OutageError
from sparsight.workers.ingest.disk import Gauge, disk_state, require_room
from sparsight.workers.maintenance.background import background

GB = 10**9


def judged(*free_gb, every_s=600):
    gauge = Gauge(Settings())
    return [
        gauge.judge(free_bytes=int(gb * GB), used_bytes=int((1000 - gb) * GB), now_s=n * every_s)
        for n, gb in enumerate(free_gb)
    ][-1]


def test_it_warns_by_share_and_refuses_only_at_the_reserve():
    assert judged(300).warning is None
    assert "85% used" in judged(150).warning
    assert not judged(0.6).full
    assert judged(0.4).full


def test_it_warns_days_ahead_at_the_recent_pace():
    assert "full in 14.8 hours" in judged(900, 890).warning
    assert judged(900, 899.9).warning is None
    assert judged(900, 890, every_s=60).warning is None


def test_room_counts_what_is_about_to_arrive(site):
    site.values["min_free_mb"] = 0
    require_room(site.settings)
    with pytest.raises(OutageError, match="the disk is full"):
        require_room(site.settings, disk_state(site.settings).total_bytes + 1)


def test_a_service_warns_in_its_log(site, caplog):
    site.values |= {"disk_warning_percent": 1e-9, "min_free_mb": 0}
    with background(site.service()):
        assert "the disk is filling up" in caplog.text
