"""`sparsight outputs`."""

from typing import Annotated

import typer

from ...models.errors import UsageError
from ...models.store import outbox
from ...workers.outputs import OUTPUTS, configured_outputs
from ...workers.outputs.courier import deliver_now
from ...workers.service import Service
from ..words import counted
from .arguments import AsJson, stands_alone
from .output import Exit, answer, note, print_json, print_table, say
from .session import open_service

app = typer.Typer()
_HOW = "set " + " or ".join(f"SPARSIGHT_{name.upper()}_URL" for name in OUTPUTS)


@app.callback(invoke_without_command=True)
def outputs(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what waits for the webhook and for MQTT.

    `serve`, `watch` and `worker` send every result to SPARSIGHT_WEBHOOK_URL (signed with
    SPARSIGHT_WEBHOOK_SECRET) and to SPARSIGHT_MQTT_URL, and try until it is received.
    """
    if stands_alone(context, as_json):
        with open_service() as service:
            _show(service, as_json)


@app.command()
def retry(as_json: AsJson = False) -> None:
    """Send all waiting messages now, from this process. Exits 3 if some still wait."""
    with open_service() as service:
        if not configured_outputs(service.settings):
            raise UsageError(f"there is no address to send to: {_HOW}")
        deliver_now(service)
        if any(state.waiting for state in _show(service, as_json)):
            raise typer.Exit(Exit.FAILED)


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(OUTPUTS)}.")],
    as_json: AsJson = False,
) -> None:
    """Stop queueing for an output, and discard its waiting messages. The results stay."""
    with open_service() as service, service.database.write() as connection:
        discarded = outbox.unregister(connection, name)
    answer(
        as_json,
        {"name": name, "discarded": discarded},
        f"Removed {name}, and discarded {counted(discarded, 'message')}.",
    )
    note(f"It comes back when a process starts with SPARSIGHT_{name.upper()}_URL set.")


def _show(service: Service, as_json: bool) -> list[outbox.OutputState]:
    states = service.database.query(outbox.output_states)
    if as_json:
        print_json({"outputs": [state.to_json() for state in states]})
    elif not states:
        say(f"No output is in use: {_HOW} for `serve`, `watch` or `worker`.")
    else:
        print_table(
            ("output", "delivered", "waiting", "oldest (s)", "last error"),
            (
                (s.name, s.delivered, s.waiting, s.oldest_s and round(s.oldest_s), s.last_error)
                for s in states
            ),
        )
    return states
