import base64
import hashlib
import hmac
import json
import socket
import threading
from contextlib import contextmanager

import pytest
from paho.mqtt import client as paho
from sparsight.models.store import outbox
from sparsight.workers.maintenance.background import background
from sparsight.workers.outputs import courier as delivery
from sparsight.workers.outputs import webhook
from sparsight.workers.outputs.courier import deliver_now

from harness.inspecting import inspect
from harness.neighbours import Mosquitto, Receiver
from harness.processes import wait_until

SECRET = "0123456789abcdef0123"


@pytest.fixture
def receiver(site):
    with Receiver() as receiver:
        site.values |= {"webhook_url": receiver.url, "webhook_secret": SECRET}
        yield receiver


@pytest.fixture
def mosquitto(program):
    program("mosquitto")
    with Mosquitto() as broker:
        yield broker


@pytest.fixture
def paths(dataset, tmp_path):
    (tmp_path / "broken.png").write_text("no picture")
    return [*sorted(dataset.glob("test/*/*.png")), tmp_path / "broken.png"]


def state(service):
    with service.database.read() as connection:
        (only,) = outbox.output_states(connection)
    return only


def without_event(messages):
    plain = [{key: value for key, value in each.items() if key != "event"} for each in messages]
    return sorted(plain, key=lambda message: message["id"])


@contextmanager
def subscriber(broker):
    """Its session is kept, so it also gets what was published while it was away."""
    messages, subscribed = [], threading.Event()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "plc", clean_session=False)
    client.username_pw_set(broker.USER, broker.PASSWORD)
    client.on_message = lambda _c, _u, got: messages.append((got.topic, json.loads(got.payload)))
    client.on_subscribe = lambda *_: subscribed.set()
    client.connect("127.0.0.1", broker.port)
    client.subscribe("plant/#", qos=1)
    client.loop_start()
    assert subscribed.wait(60)
    yield messages
    client.disconnect()
    client.loop_stop()


def test_every_result_is_posted_once_and_signed(each_site, receiver, add_recipe, paths):
    service = each_site.service()
    add_recipe(service)
    with background(service), background(each_site.service()):
        results = inspect(service, paths)
        wait_until(lambda: state(service).delivered == len(paths))
    assert without_event(post.json for post in receiver.posts) == [r.to_json() for r in results]
    assert {post.json["verdict"] for post in receiver.posts} == {"pass", "reject", "error"}
    for post in receiver.posts:
        assert post.json["part_id"] == "P-1"
        assert post.json["event"] == post.headers["webhook-id"]
        signed = f"{post.json['event']}.{post.headers['webhook-timestamp']}.".encode() + post.body
        digest = hmac.new(SECRET.encode(), signed, hashlib.sha256).digest()
        assert post.headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()


def test_a_hung_receiver_holds_up_no_inspection(site, receiver, add_recipe, paths, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 0.5)
    awake = threading.Event()
    receiver.answer = lambda _: 200 if awake.wait(60) else 500
    service = site.service()
    add_recipe(service)
    with background(service):
        results = inspect(service, paths)
        assert "did not answer" in wait_until(lambda: state(service).last_error)
        assert state(service).waiting == len(paths)
    awake.set()
    with background(site.service()):
        wait_until(lambda: state(service).waiting == 0)
    assert {post.json["id"] for post in receiver.posts} == {result.id for result in results}
    assert len({post.json["event"] for post in receiver.posts}) == len(paths)


@pytest.mark.parametrize("status", [307, 400, 500])
def test_a_refused_message_waits_and_blocks_no_other(
    site, receiver, add_recipe, paths, cli, status
):
    receiver.answer = lambda post: status if post.json["verdict"] == "error" else 200
    service = site.service()
    add_recipe(service)
    inspect(service, reversed(paths))
    assert cli("outputs", "retry").code == 3
    (shown,) = cli("outputs", "--json").json["outputs"]
    assert (shown["waiting"], shown["last_error"]) == (1, f"the receiver answered {status}")
    receiver.answer = lambda _: 200
    assert cli("outputs", "retry").code == 0
    assert [post.path for post in receiver.posts] == ["/results"] * len(paths)
    assert state(service).last_error is None


def test_a_new_result_waits_neither_for_a_retry_nor_for_a_backlog(
    each_site, receiver, add_recipe, paths, monkeypatch
):
    monkeypatch.setattr(delivery, "_REST_S", 3600)
    monkeypatch.setattr(delivery, "_BATCH", 2)
    receiver.answer = lambda post: 400 if post.json["verdict"] == "error" else 200
    service = each_site.service()
    add_recipe(service)
    courier = delivery.Courier(service, "webhook")
    inspect(service, paths[-1:])
    courier.deliver()
    (after_a_refusal,) = inspect(service, paths[:1])
    courier.deliver()
    assert [post.json["id"] for post in receiver.posts] == [after_a_refusal.id]
    courier.stop()

    inspect(service, paths[:6])
    with service.database.write() as connection:
        connection.execute(outbox.outbox.update().values(due_s=0.0))
    (behind_a_backlog,) = inspect(service, paths[:1])
    courier = delivery.Courier(service, "webhook")
    courier.send_batch()
    courier.stop()
    assert behind_a_backlog.id in {post.json["id"] for post in receiver.posts}


def test_a_process_without_the_address_still_queues(site, receiver, add_recipe, paths, cli):
    with background(site.service()):
        site.values["webhook_url"] = None
    service = site.service()
    add_recipe(service)
    inspect(service, paths[:2])
    assert cli("outputs", "remove", "webhook", "--json").json["discarded"] == 2
    inspect(service, paths[:1])
    assert cli("outputs", "--json").json == {"outputs": []}
    assert cli("outputs", "remove", "webhook").code == 2


@pytest.mark.parametrize("query", ["", "?version=3.1.1"])
def test_mqtt_delivers_across_a_restart_of_the_broker(site, mosquitto, add_recipe, paths, query):
    site.values["mqtt_url"] = f"{mosquitto.address}/plant/7{query}"
    service = site.service()
    add_recipe(service, "lid/#2+")
    with subscriber(mosquitto):
        pass
    with background(service):
        results = inspect(service, paths[:2], recipe="lid/#2+")
        wait_until(lambda: state(service).delivered == 2)
        mosquitto.process.stop()
        results += inspect(service, paths[2:], recipe="lid/#2+")
        wait_until(lambda: state(service).last_error)
        mosquitto.start()
        wait_until(lambda: state(service).waiting == 0)
    with subscriber(mosquitto) as messages:
        wait_until(lambda: len(messages) == len(paths))
    assert without_event(body for _, body in messages) == [each.to_json() for each in results]
    assert all(topic == f"plant/7/lid%2F%232%2B/{body['verdict']}" for topic, body in messages)


@pytest.mark.parametrize(("topic", "password"), [("office", "p%40ss"), ("plant", "wrong")])
def test_what_the_broker_refuses_is_kept(site, mosquitto, add_recipe, paths, topic, password):
    site.values["mqtt_url"] = f"{mosquitto.address.replace('p%40ss', password)}/{topic}"
    service = site.service()
    add_recipe(service)
    inspect(service, paths[:2])
    deliver_now(service)
    assert state(service).waiting == 2
    assert "Not authorized" in state(service).last_error


def test_no_secret_is_logged_or_stored(site, add_recipe, paths, caplog):
    caplog.set_level("INFO")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://user:hunter2@127.0.0.1:{deaf.getsockname()[1]}/?token=hunter2"
        site.values |= {"webhook_url": url, "webhook_secret": "hunter2" * 3}
        service = site.service()
        add_recipe(service)
        inspect(service, paths[:1])
        deliver_now(service)
    assert "cannot be reached" in caplog.text
    assert "hunter2" not in caplog.text + state(service).last_error


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"webhook_url": "ftp://127.0.0.1/hunter2", "webhook_secret": SECRET}, "WEBHOOK_URL"),
        ({"webhook_url": "http://127.0.0.1:hunter2", "webhook_secret": SECRET}, "WEBHOOK_URL"),
        ({"webhook_url": "http://127.0.0.1/"}, "WEBHOOK_SECRET"),
        ({"webhook_url": "http://127.0.0.1/", "webhook_secret": "whsec_hunter2!"}, "base64"),
        ({"mqtt_url": "mqtt://127.0.0.1/plant/#"}, "MQTT_URL"),
        ({"mqtt_url": "mqtt://u:hunter2@127.0.0.1:port"}, "MQTT_URL"),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(site, cli, values, named):
    site.values |= values
    refused = cli("outputs", "retry")
    assert refused.code == 2
    assert named in refused.err
    assert "hunter2" not in refused.err


def test_watching_once_delivers_before_it_exits(
    site, receiver, add_recipe, dataset, cli, monkeypatch
):
    monkeypatch.setattr(delivery, "_POLL_S", 3600)
    add_recipe(site.service())
    records = cli("watch", "part", dataset / "test/good", "--once", "--json").records
    assert {post.json["id"] for post in receiver.posts} == {each["id"] for each in records} != set()


@pytest.mark.parametrize("named", [False, True])
def test_only_a_proxy_that_is_named_for_the_webhook_is_used(
    site, receiver, add_recipe, paths, monkeypatch, named
):
    with Receiver() as proxy:
        address = proxy.url.removesuffix("/results")
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, address)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        site.values["webhook_proxy"] = address if named else None
        add_recipe(service := site.service())
        with background(service):
            inspect(service, paths[:1])
            wait_until(lambda: state(service).delivered == 1)
        assert (len(proxy.posts), len(receiver.posts)) == (named, not named)
