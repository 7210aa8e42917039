import pytest
from sparsight.models import read_image

QUICK = ("--steps", 2, "--max-rounds", 1, "--most-regions", 4, "--max-sparsity", 2)


@pytest.fixture(autouse=True)
def _recipe(service, add_recipe):
    add_recipe(service)


def test_json_names_the_version_its_parameters_and_the_plot(cli, dataset, tmp_path):
    outcome = cli("tune", "part", dataset, *QUICK, "--json", "--plot", tmp_path / "new/plot.png")
    result = outcome.json
    assert (outcome.code, result["version"], result["parent"]) == (0, 2, 1)
    assert result["parameters"]["sparsity"] in (0.0001, 1, 1.00005, 2)
    assert result["parameters"]["min_regions"] in (1, 3, 4)
    assert result["accuracy_after"] > result["empty_mask_accuracy"]
    assert 0 < result["accuracy_before"] < 1
    assert read_image(result["plot"]).shape == (440, 1300, 3)
    judged = cli("inspect", "part", dataset / "test/good/000.png", "--json").json
    assert judged["version"] == (2 if result["activated"] else 1)


def test_it_says_what_became_of_the_version_even_if_the_plot_cannot_be_saved(
    cli, dataset, tmp_path
):
    (tmp_path / "file").touch()
    limit_only = ("tune", "part", dataset, "--no-search", "--cost-ratio", 5)
    outcome = cli(*limit_only, "--no-activate", "--plot", tmp_path / "file/plot.png")
    assert outcome.code == 0
    assert "Version 2 is not active" in outcome.out
    assert "sparsight recipes activate part 2" in outcome.out
    assert "the plot cannot be saved" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--escape-rate", 5], "escape_rate must be a number from 0 to 0.5"),
        (["--min-sparsity", 50], "min_sparsity 50.0 is above max_sparsity"),
        (["--plot", "plot.pdf"], "--plot must name a .png file"),
        (["--version", 9], "has no version 9"),
    ],
)
def test_wrong_usage_is_one_line(cli, dataset, arguments, message):
    outcome = cli("tune", "part", dataset, *arguments)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
