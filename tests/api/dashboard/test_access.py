"""Sessions, roles, and the headers that protect a page."""

import pytest
from sparsight.api.dashboard.pages import POLICY
from sparsight.models.store.access.tokens import Role, create_token, revoke_token

SESSION = "/api/dashboard/session"


def test_without_a_session_pages_lead_to_the_sign_in_and_operations_refuse(dashboard):
    stranger = dashboard.client()
    assert stranger.get("/").headers["location"] == "/sign-in"
    assert stranger.get("/results?lot=7").headers["location"].endswith("%2Fresults%3Flot%3D7")
    assert stranger.get("/api/dashboard/inspections").status_code == 401
    assert stranger.get("/sign-in").headers["content-security-policy"] == POLICY
    assert "unsafe" not in POLICY


def test_a_cookie_opens_the_dashboard_alone_and_a_bearer_token_the_api_alone(dashboard):
    bearer = {"Authorization": f"Bearer {dashboard.secrets['admin']}"}
    assert dashboard.client().get("/api/dashboard/recipes", headers=bearer).status_code == 401
    assert dashboard.client("admin").get("/api/v1/recipes").status_code == 401


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_is_safe_and_is_not_the_token(dashboard, scheme):
    secret, client = dashboard.secrets["operator"], dashboard.client()
    assert client.post(SESSION, json={"token": secret}).status_code == 403
    headers = {"X-CSRF-Token": "none", "Origin": dashboard.url.replace("http", scheme)}
    assert client.post(SESSION, json={"token": secret[:-1]}, headers=headers).status_code == 403
    cookie = client.post(SESSION, json={"token": secret}, headers=headers).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert ("Secure" in cookie.split("; ")) == (scheme == "https")
    assert secret not in cookie


def test_a_change_needs_the_proof_of_its_own_session(dashboard):
    admin, path = dashboard.client("admin"), "/api/dashboard/recipes/part/versions/1/activate"
    for proof in ("", dashboard.client("admin").headers["X-CSRF-Token"]):
        assert admin.post(path, headers={"X-CSRF-Token": proof}).status_code == 403
    assert admin.post(path).status_code == 200


def test_each_role_has_its_pages_and_operations(dashboard):
    asked = [
        ("GET", "/"),
        ("GET", "/review"),
        ("GET", "/api/dashboard/recipes/part/versions/1/still"),
        ("GET", "/recipes/tune?recipe=part"),
        ("POST", "/api/dashboard/recipes/part/versions/1/activate"),
    ]
    for role, allowed in (("line", 1), ("operator", 3), ("admin", 5)):
        client = dashboard.client(role)
        statuses = [client.request(*each).status_code for each in asked]
        assert statuses == [200] * allowed + [403] * (5 - allowed), role


def test_signing_out_or_revoking_the_token_ends_the_session(dashboard):
    with dashboard.service.database.write() as connection:
        secret = create_token(connection, "visitor", Role.OPERATOR)
    leaving, staying = dashboard.client(secret=secret), dashboard.client(secret=secret)
    kept = dict(leaving.cookies)
    leaving.delete(SESSION).raise_for_status()
    leaving.cookies = kept
    assert (leaving.get("/").status_code, staying.get("/").status_code) == (307, 200)
    with dashboard.service.database.write() as connection:
        revoke_token(connection, "visitor")
    assert staying.get("/").status_code == 307
