def test_filters_and_formats(cli, service, add_recipe, dataset):
    add_recipe(service)
    inspected = cli("inspect", "part", dataset / "test", "--json").records
    rejects = [each for each in reversed(inspected) if each["verdict"] == "reject"]
    assert 1 < len(rejects) < len(inspected)
    wanted = ("--recipe", "part", "--version", 1, "--verdict", "reject", "--since", "1h")
    assert cli("results", *wanted, "--json").records == rejects
    assert len(cli("results", *wanted, "--csv").out.splitlines()) == 1 + len(rejects)
    table = cli("results", "--limit", 2)
    assert (len(table.out.splitlines()), "latest 2" in table.err) == (3, True)
    assert cli("results", "--summary", "--json").json["rejected"] == len(rejects)
    assert f"{len(rejects)} rejected" in cli("results", "--summary").out
    assert cli("results", "--until", "2001-01-01", "--json").out == ""
    for wrong in (
        ("--since", "lately"),
        ("--version", 1),
        ("--recipe", "nope"),
        ("--csv", "--json"),
    ):
        assert cli("results", *wrong).code == 2
