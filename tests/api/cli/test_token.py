from sparsight.models.store.access.tokens import Role, authenticate, first_sign_in


def test_create_list_and_revoke(cli, each_site):
    (secret,) = cli("token", "create", "press 1", "--role", "line").out.splitlines()
    assert cli("token", "create", "press 1", "--role", "admin").code == 2
    with each_site.service().database.read() as connection:
        assert authenticate(connection, secret).role is Role.LINE
        assert secret[4:] not in str(connection.exec_driver_sql("SELECT * FROM tokens").all())
    assert secret not in cli("token", "list").out
    assert [cli("token", "revoke", "press 1").code for _ in range(2)] == [0, 2]
    assert cli("token", "create", "press 1", "--role", "admin", "--days", 1).code == 0
    listed = cli("token", "list", "--json").json["tokens"]
    assert [(each["valid"], bool(each["expires_at"])) for each in listed] == [
        (False, False),
        (True, True),
    ]


def test_a_first_sign_in_expires_and_is_offered_until_there_is_an_admin(cli, service):
    with service.database.write() as connection:
        first, second = first_sign_in(connection), first_sign_in(connection)
        assert first != second
        assert authenticate(connection, first).expires_at is not None
    cli("token", "create", "boss", "--role", "admin")
    with service.database.write() as connection:
        assert first_sign_in(connection) is None
