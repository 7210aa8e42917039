import asyncio
import time

import pytest
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from sparsight.api.cell.plc.certificate import own_certificate
from sparsight.models.store.access.tokens import Role, create_token

TABLE = '[opcua]\nlisten = "127.0.0.1:0"\n'


async def _one_part(client):
    def node(name):
        return client.get_node(f"ns=2;s={name}")

    async def until(name, value):
        until_s = time.monotonic() + 90
        while await node(name).read_value() != value:
            assert time.monotonic() < until_s, name
            await asyncio.sleep(0.01)

    async with client:
        await node("Product").write_value(1, ua.VariantType.UInt16)
        await until("Ready", 1)
        await node("PartId").write_value("SN 1")
        await node("Trigger").write_value(9, ua.VariantType.UInt16)
        await until("Result", 9)
        with pytest.raises(ua.UaStatusCodeError):
            await node("Verdict").write_value(2, ua.VariantType.UInt16)
        seen = await client.read_values(map(node, ("Verdict", "Fault", "Taken", "LoadedProduct")))
        await node("Acknowledged").write_value(9, ua.VariantType.UInt16)
        await until("Result", 0)
        return seen


def test_by_default_it_needs_encryption_and_a_line_token(service, run_cell):
    secrets = {r: service.database.commit(create_token, r.value, r) for r in Role}
    certificate, key = own_certificate(service.settings, "urn:plc", "plc")
    assert key.stat().st_mode & 0o077 == 0

    async def connect(user, secret, *, encrypted=True):
        client = Client(f"opc.tcp://{cell.addresses['OPC UA']}", timeout=60)
        client.application_uri = "urn:plc"
        if user:
            client.set_user(user), client.set_password(secret)
        if encrypted:
            await client.set_security(SecurityPolicyBasic256Sha256, str(certificate), str(key))
        else:
            # As a client does that takes any endpoint, though it has opened a plain channel.
            client.find_endpoint = lambda endpoints, *_: endpoints[0]
        return await _one_part(client)

    with run_cell(service, tables=TABLE) as cell:
        for user, secret in ((None, ""), ("line", "wrong"), ("operator", secrets[Role.OPERATOR])):
            with pytest.raises(ua.UaError):
                asyncio.run(connect(user, secret))
        with pytest.raises(ua.UaError):
            asyncio.run(connect("line", secrets[Role.LINE], encrypted=False))
        assert asyncio.run(connect("line", secrets[Role.LINE])) == [1, 0, 9, 1]
        assert [part.part_id for part in cell.parts(1)] == ["SN 1"]


def test_an_open_server_shares_the_handshake_with_modbus(service, run_cell):
    with run_cell(service, more=f'{TABLE}security = "none"\nlogin = "none"\n') as cell:

        async def connect():
            return await _one_part(Client(f"opc.tcp://{cell.addresses['OPC UA']}", timeout=60))

        assert asyncio.run(connect()) == [1, 0, 9, 1]
        assert cell.plc.read().taken == 9


def test_no_connection_takes_over_the_session_of_another(service, run_cell):
    async def reconnect(url):
        async with Client(url, timeout=60) as plc:
            other = Client(url, timeout=60)
            await other.connect_socket()
            try:
                await other.send_hello()
                await other.open_secure_channel()
                token = plc.uaclient.protocol.authentication_token
                other.uaclient.protocol.authentication_token = token
                with pytest.raises(ua.uaerrors.BadSessionIdInvalid):
                    await other.uaclient.activate_session(ua.ActivateSessionParameters())
            finally:
                other.disconnect_socket()

    with run_cell(service, more=f'{TABLE}security = "none"\nlogin = "none"\n') as cell:
        asyncio.run(reconnect(f"opc.tcp://{cell.addresses['OPC UA']}"))
