import json
import re
import shutil
import socket
import subprocess
import threading
from collections import Counter
from contextlib import suppress

import pytest
from sparsight.api.cell import viewing
from sparsight.api.cell.faults import Fault
from sparsight.models.detection.records import Verdict
from sparsight.models.store import outbox
from sparsight.models.store.errors import DiskFullError, OutageError
from sparsight.models.store.inspections.results import Filter, find_results
from sparsight.models.store.masters.checks import start_check
from sparsight.models.store.masters.samples import Master, add_masters, set_interval
from sparsight.models.store.parts import cells
from sparsight.models.store.recipes import get_recipe
from sparsight.models.store.statistics.quality import Counts, totals
from sparsight.workers.queue.control import retry_job
from sparsight.workers.queue.waiting import wait_for_job


def test_parts_in_flight_are_answered_in_order_stored_and_announced(each_service, run_cell):
    database = each_service.database
    database.commit(outbox.register, "webhook")
    with run_cell(each_service, head="deadline_ms = 60000\nmax_in_flight = 3") as cell:
        plc = cell.plc
        assert (plc.read().ready, plc.read().hold) == (0, Fault.UNKNOWN_PRODUCT)
        plc.select(1)
        for number in (65534, 65535, 1, 2):
            plc.trigger(f"SN{number}  ", number)
        assert (plc.read().ready, plc.read().hold) == (0, Fault.OVERRUN)
        plc.until(lambda shown: shown.taken == 2 and shown.result)
        plc.write(acknowledged=1, trigger=2)
        seen = [plc.result() for _ in range(4)]
        assert [(each.result, each.verdict, each.fault) for each in seen] == [
            (65534, 1, 0),
            (65535, 2, 0),
            (1, 1, 0),
            (2, 3, Fault.OVERRUN),
        ]
        plc.select(2)
        plc.trigger()
        assert plc.result().verdict == 1
        plc.write(product=77)
        plc.trigger()
        assert plc.result()[5:7] == (3, Fault.UNKNOWN_PRODUCT)
        parts = cell.parts(6)
    assert [part.verdict for part in parts] == ["pass", "reject", "pass", "error", "pass", "error"]
    assert (parts[1].part_id, round(100 * parts[1].score)) == ("SN65535", seen[1].score)
    assert {n: v.verdict for n, v in parts[1].views.items()} == {"side": "reject", "top": "pass"}
    assert [view.recipe for view in parts[4].views.values()] == ["other"]
    assert database.query(totals, Filter(line="c")) == Counts(3, 1, 2)
    assert database.query(totals, Filter(recipe="part")) == Counts(2, 1, 1)
    assert len(database.query(find_results, Filter()).results) == 9
    bodies = [json.loads(each.body) for each in database.query(outbox.due, "webhook", limit=99)]
    told = Counter((each["trigger"], each["verdict"]) for each in bodies if "kind" in each)
    assert told == Counter((part.trigger, part.verdict) for part in parts)


def test_mbpoll_runs_the_handshake_under_any_unit_id(service, run_cell, program):
    with run_cell(service) as cell:
        port = cell.addresses["Modbus"].port

        def mbpoll(options, *values):
            command = f"{program('mbpoll')} -1 -0 -o 10 -p {port} {options} 127.0.0.1".split()
            done = subprocess.run([*command, *map(str, values)], capture_output=True, text=True)
            return done.returncode, [int(n) for n in re.findall(r"\]:\s+(\d+)", done.stdout)]

        mbpoll("-a 1 -t 4 -r 1", 1)
        cell.plc.until(lambda shown: shown.ready)
        mbpoll("-a 255 -t 4 -r 0", 7, 1, 0, 0, 0, 0, 0, 0, 0x534E, 0x3100)
        cell.plc.until(lambda shown: shown.result)
        assert mbpoll("-a 17 -t 3 -r 1 -c 6") == (0, [1, 1, 7, 7, 1, 0])
        mbpoll("-a 1 -t 4 -r 2", 7)
        assert mbpoll("-a 1 -t 3 -r 4 -c 4") == (0, [0, 0, 0, 0])
        assert mbpoll("-a 1 -t 4 -r 100", 1)[0] == mbpoll("-a 1 -t 0 -r 0", 1)[0] == 1
        assert cell.parts(1)[0].part_id == "SN1"


def test_modbus_answers_only_its_peers(service, run_cell):
    tables = '[modbus]\nlisten = "127.0.0.1:0"\npeers = ["127.0.0.2"]\n'

    def ask(source):
        address = cell.addresses["Modbus"]
        with suppress(ConnectionError), socket.create_connection(address, 20, (source, 0)) as link:
            link.sendall(bytes.fromhex("0001 0000 0006 01 04 0001 0001"))
            return link.recv(99)

    with run_cell(service, tables=tables) as cell:
        assert not ask("127.0.0.1")
        assert ask("127.0.0.2") == bytes.fromhex("0001 0000 0005 01 04 02 0000")


def test_a_late_pass_never_replaces_a_missed_deadline(service, run_cell, monkeypatch):
    release, examine = threading.Event(), viewing.examine
    monkeypatch.setattr(viewing, "examine", lambda *a, **k: release.wait(90) and examine(*a, **k))
    with run_cell(service, head="deadline_ms = 1000") as cell:
        cell.plc.select(2)
        cell.plc.trigger()
        assert cell.plc.until(lambda shown: shown.result)[5:7] == (3, Fault.DEADLINE)
        [part] = cell.parts(1)
        release.set()
        assert (part.verdict, part.fault, round(part.cycle_ms)) == ("error", Fault.DEADLINE, 1000)
        assert "deadline" in part.views["top"].error
        retry_job(service, part.views["top"].id)
        wait_for_job(service, part.views["top"].id)
        [part] = cell.parts(1)
        assert (part.verdict, part.views["top"].verdict) == ("error", "pass")
        assert cell.plc.read().verdict == 3
    assert service.database.query(totals, Filter()) == Counts(errors=1)


def test_what_cannot_be_stored_never_passes(service, run_cell, monkeypatch):
    def full(*_, **__):
        raise DiskFullError("the disk is full")

    def away(*_):
        raise OutageError("the database is away")

    with run_cell(service, head="deadline_ms = 2000") as cell:
        cell.plc.select(1)
        with monkeypatch.context() as patch:
            patch.setattr(service.storage, "put", full)
            cell.plc.trigger()
            assert cell.plc.result()[5:7] == (3, Fault.STORAGE)
        cell.parts(1)
        opening, outage = cells.open_part, threading.Event()
        outage.set()
        monkeypatch.setattr(
            cells, "open_part", lambda *a: (away if outage.is_set() else opening)(*a)
        )
        cell.plc.trigger()
        assert cell.plc.result().verdict == 3
        assert cell.plc.read().hold == Fault.STORAGE
        outage.clear()
        assert [part.verdict for part in cell.parts(2)] == ["error", "error"]
        cell.plc.until(lambda shown: shown.ready)


def test_a_full_disk_holds_the_cell(site, run_cell, monkeypatch):
    from sparsight.workers.ingest import disk

    with run_cell(site.service()) as cell:
        cell.plc.select(1)
        monkeypatch.setattr(disk, "disk_state", lambda _: disk.DiskState(0, 1, True, "full"))
        cell.plc.until(lambda shown: shown.hold == Fault.STORAGE)
        cell.plc.trigger()
        assert cell.plc.result()[5:7] == (3, Fault.STORAGE)


def test_a_lost_camera_comes_back_and_a_new_version_is_taken_up(
    service, run_cell, add_recipe, tmp_path
):
    with run_cell(service) as cell:
        cell.plc.select(1)
        shutil.move(tmp_path / "side", tmp_path / "away")
        cell.plc.until(lambda shown: shown.hold == Fault.CAMERA)
        cell.plc.trigger()
        assert cell.plc.result()[5:7] == (3, Fault.CAMERA)
        shutil.move(tmp_path / "away", tmp_path / "side")
        cell.plc.until(lambda shown: shown.ready)
        add_recipe(service)
        for count in range(2, 45):
            cell.plc.trigger()
            assert cell.plc.result().fault == 0
            if cell.parts(count)[-1].views["top"].version == 2:
                break
            threading.Event().wait(0.02 * count)
        assert {view.version for view in cell.parts(count)[-1].views.values()} == {2}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (("deadline_ms", "dead_line"), "dead_line: there is no such key"),
        (('peers = ["127.0.0.1"]', ""), "modbus peers: it is missing"),
        (("127.0.0.1:0", "5020"), "an address and a port"),
        (("folder:top", "usb:1"), "camera 1 source: it must be pylon:SERIAL"),
        (("{ top", "{ tip"), "names no camera 'tip'"),
        (('"part"', '"nothing"'), "product 1: there is no recipe"),
        (('[modbus]\nlisten = "127.0.0.1:0"\npeers = ["127.0.0.1"]', ""), "no PLC could reach"),
        (("[[camera]]", "[[camera"), "not a TOML file"),
    ],
)
def test_a_mistake_in_the_file_is_named(cli, tmp_path, change, said):
    text = (
        'name = "c"\ndeadline_ms = 500\n[modbus]\nlisten = "127.0.0.1:0"\npeers = ["127.0.0.1"]\n'
        '[[camera]]\nname = "top"\nsource = "folder:top"\n'
        '[[product]]\nnumber = 1\nrecipes = { top = "part" }\n'
    )
    (tmp_path / "cell.toml").write_text(text.replace(*change))
    outcome = cli("cell", tmp_path / "cell.toml")
    assert outcome.code == 2
    assert said in outcome.err


def test_a_due_master_check_holds_the_cell_until_the_master_has_passed(service, run_cell, pictures):
    database = service.database
    with run_cell(service) as cell:
        cell.plc.select(2)
        recipe_id = database.query(get_recipe, "other").id
        key = service.take_in(pictures["pass"][0].read_bytes())
        database.commit(add_masters, recipe_id, [Master("good", key, Verdict.PASS)])
        database.commit(set_interval, recipe_id, 8)
        assert not cell.plc.until(lambda shown: shown.hold == Fault.MASTER_CHECK).ready
        database.commit(start_check, recipe_id, "c")
        for _ in ("the master", "a part"):
            cell.plc.until(lambda shown: shown.ready)
            cell.plc.trigger()
            assert cell.plc.result().verdict == 1
        cell.parts(2)
    assert database.query(totals, Filter()) == Counts(passed=1)
