def test_the_demo_finds_defects_and_draws_them(cli, tmp_path):
    outcome = cli("demo", "--no-serve", "--out", tmp_path / "demo", "--height", 96)
    assert outcome.code == 0, outcome.err
    verdicts = [line.split()[0] for line in outcome.out.splitlines() if "images/test" in line]
    assert set(verdicts) == {"pass", "reject"}
    assert len(list((tmp_path / "demo/overlays").rglob("*.png"))) == len(verdicts)


def test_the_demo_leaves_a_recipe_of_that_name_alone(cli, service, add_recipe, tmp_path):
    add_recipe(service, "demo")
    assert cli("demo", "--no-serve", "--out", tmp_path / "demo").code == 2
