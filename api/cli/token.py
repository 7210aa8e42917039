"""`sparsight token`."""

from datetime import timedelta
from typing import Annotated

import typer

from ...models.store.access.tokens import Role, create_token, list_tokens, revoke_token
from .arguments import AsJson
from .output import answer, print_json, print_table
from .session import open_service

app = typer.Typer(no_args_is_help=True, help="Create, list and revoke access tokens.")

TokenName = Annotated[str, typer.Argument(metavar="NAME", help="Who or what uses the token.")]


@app.command()
def create(
    name: TokenName,
    role: Annotated[
        Role,
        typer.Option(
            help="`line` submits images and reads verdicts, `operator` reads and reviews, "
            "`admin` does everything."
        ),
    ],
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="Let it expire. Default: never.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token. Only its digest is stored, so it cannot be shown again."""
    with open_service() as service, service.database.write() as connection:
        secret = create_token(connection, name, role, lifetime=timedelta(days) if days else None)
    answer(as_json, {"name": name, "role": role, "token": secret}, secret)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the tokens by name."""
    with open_service() as service, service.database.read() as connection:
        tokens = list_tokens(connection)
    if as_json:
        print_json({"tokens": [token.to_json() for token in tokens]})
        return
    rows = [
        (
            token.name,
            token.role,
            "valid" if token.valid else "revoked" if token.revoked_at else "expired",
            token.created_at,
            token.revoked_at or token.expires_at,
        )
        for token in tokens
    ]
    print_table(("NAME", "ROLE", "STATE", "CREATED", "UNTIL"), rows)


@app.command()
def revoke(name: TokenName, as_json: AsJson = False) -> None:
    """End a token, on every server at once."""
    with open_service() as service, service.database.write() as connection:
        token = revoke_token(connection, name)
    answer(as_json, token.to_json(), f"Revoked {token.name}.")
