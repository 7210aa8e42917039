"""The handshake as OPC UA variables."""

import asyncio
import logging
import socket
import time
from contextlib import suppress
from typing import Any

from asyncua import ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.server import Server
from asyncua.server.user_managers import UserManager
from asyncua.ua.attribute_ids import AttributeIds

from ....models.errors import UsageError
from ....models.store.access.tokens import Role, authenticate
from ....workers.service import Service
from ..cell import Cell
from ..cell_file import Address, OpcUaTable
from ..handshake import Outputs
from .certificate import own_certificate
from .server import cannot_listen, part_id_of

NAMESPACE = "urn:sparsight:cell"
_INPUTS = {"Trigger": "trigger", "Product": "product", "Acknowledged": "acknowledged"}
_PART_ID = "PartId"
_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_TICK_S = 0.05
# It warns of every client that leaves, and of things that the file has asked for.
logging.getLogger("asyncua").setLevel(logging.ERROR)


class OpcUaServer:
    protocol = "OPC UA"

    def __init__(self, cell: Cell, table: OpcUaTable, service: Service) -> None:
        self.address = table.listen
        self.heard_s: float | None = None
        self._cell, self._table, self._service = cell, table, service
        self._nodes: dict[str, ua.NodeId] = {}
        self._shown: dict[str, int] = {}

    async def start(self) -> None:
        server = self._server = Server(user_manager=_Logins(self._table, self._service))
        await server.init()
        # asyncua hands a live session to whoever names its guessable token, before any login.
        server.iserver.lookup_external_session = lambda auth_token: None
        server.set_endpoint(f"opc.tcp://{self.address}/")
        server.set_server_name(f"Sparsight {self._cell.file.name}")
        await self._secure()
        await self._add_variables()
        server.subscribe_server_callback(CallbackType.PostWrite, self._written)
        server.subscribe_server_callback(CallbackType.PostRead, self._heard)
        await self._show()
        try:
            await server.start()
        except OSError:
            raise cannot_listen(self.address) from None
        listener: Any = server.bserver
        self.address = Address(self.address.host, listener.port)
        self._stirred, loop = asyncio.Event(), asyncio.get_running_loop()

        def stir() -> None:
            with suppress(RuntimeError):  # the loop has just been closed
                loop.call_soon_threadsafe(self._stirred.set)

        self._cell.listeners.append(stir)
        self._stopped = False
        self._showing = asyncio.create_task(self._keep_showing())

    async def stop(self) -> None:
        self._stopped = True
        await self._showing
        await self._server.stop()

    async def _secure(self) -> None:
        server, table = self._server, self._table
        uri = f"urn:{socket.gethostname()}:sparsight"
        await server.set_application_uri(uri)
        if table.certificate and table.private_key:
            certificate, key = table.certificate, table.private_key
        else:
            certificate, key = own_certificate(self._service.settings, uri, self.address.host)
        try:
            await server.load_certificate(certificate)
            await server.load_private_key(key)
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(f"{certificate} or {key} cannot be used: {error}") from None
        # With an encrypted policy beside the open one, a password is still sent encrypted.
        plain = [ua.SecurityPolicyType.NoSecurity] if table.security == "none" else []
        server.set_security_policy(plain + _ENCRYPTED)
        anyone = table.login == "none"
        server.set_identity_tokens(
            [ua.AnonymousIdentityToken if anyone else ua.UserNameIdentityToken]
        )

    async def _add_variables(self) -> None:
        space = await self._server.register_namespace(NAMESPACE)
        cell = await self._server.nodes.objects.add_object(f"ns={space};s=Cell", f"{space}:Cell")
        for name in (*_INPUTS, _PART_ID, *map(_node_name, Outputs._fields)):
            value = ua.Variant("") if name == _PART_ID else ua.Variant(0, ua.VariantType.UInt16)
            node = await cell.add_variable(f"ns={space};s={name}", f"{space}:{name}", value)
            self._nodes[name] = node.nodeid
            if name in (*_INPUTS, _PART_ID):
                await node.set_writable()

    def _heard(self, event: Any, _: object = None) -> None:
        if event.is_external:
            self.heard_s = time.monotonic()

    async def _written(self, event: Any, _: object) -> None:
        if not event.is_external:
            return
        self._heard(event)
        names, inputs = {node: name for name, node in self._nodes.items()}, {}
        for write, status in zip(
            event.request_params.NodesToWrite, event.response_params, strict=True
        ):
            name = names.get(write.NodeId)
            if name and status.is_good() and write.AttributeId == AttributeIds.Value:
                value = self._server.read_attribute_value(write.NodeId).Value
                sent = value and value.Value
                if name == _PART_ID:
                    inputs["part_id"] = part_id_of(sent.encode() if isinstance(sent, str) else b"")
                elif name in _INPUTS and isinstance(sent, int):
                    inputs[_INPUTS[name]] = sent
        self._cell.write(**inputs)
        await self._show()

    async def _keep_showing(self) -> None:
        while not self._stopped:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), _TICK_S)
            self._stirred.clear()
            await self._show()

    async def _show(self) -> None:
        """The result's number goes first and comes last, so it never stands by another verdict."""
        outputs = self._cell.read()._asdict()
        result = outputs.pop("result")
        steps = [("result", 0)] if result != self._shown.get("result") else []
        for name, value in (*steps, *outputs.items(), ("result", result)):
            if value != self._shown.get(name):
                self._shown[name] = value
                shown = ua.DataValue(ua.Variant(value, ua.VariantType.UInt16))
                await self._server.write_attribute_value(self._nodes[_node_name(name)], shown)


class _Logins(UserManager):
    """The user is the name of a token with the role `line`, and the password is its secret."""

    def __init__(self, table: OpcUaTable, service: Service) -> None:
        self._table, self._database = table, service.database

    async def get_user(
        self,
        iserver: object,
        username: str | None = None,
        password: str | None = None,
        certificate: Any = None,
    ) -> User | None:
        # Any client may open a plain channel to ask for the endpoints. It has no certificate.
        if self._table.security != "none" and not certificate:
            return None
        if self._table.login != "none":
            token = await asyncio.to_thread(self._database.query, authenticate, password or "")
            if token is None or token.name != username or not token.acts_as(Role.LINE):
                return None
        return User(UserRole.User, username)


def _node_name(field: str) -> str:
    return field.title().replace("_", "")
