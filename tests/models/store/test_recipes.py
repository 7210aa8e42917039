from concurrent.futures import ThreadPoolExecutor

import pytest
from sparsight.models.errors import UsageError
from sparsight.models.store import recipes
from sparsight.models.store.errors import NotFoundError


def add(service, name="part", **options):
    with service.database.write() as connection:
        return recipes.add_version(connection, name, recipes.Contents(), note="", **options)


def test_versions_that_finish_together_get_distinct_numbers(each_service):
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda _: add(each_service, activate=True), range(12)))
    assert sorted(version.number for version in added) == list(range(1, 13))


def test_rollbacks_walk_back_through_what_was_active(each_service):
    for activate in (True, True, False, True):
        add(each_service, activate=activate)
    with each_service.database.write() as connection:
        recipes.activate_version(connection, "part", 1)
        assert [recipes.roll_back(connection, "part").number for _ in range(3)] == [4, 2, 1]
        with pytest.raises(UsageError, match="no earlier active version"):
            recipes.roll_back(connection, "part")


def test_names_are_text_in_one_spelling(each_service):
    add(each_service, "Pru\u0308fung/部品'; --", activate=True)
    with each_service.database.read() as connection:
        assert recipes.get_version(connection, "Prüfung/部品'; --").number == 1
        for unknown in ("prüfung", "a\0b", "\udcff"):
            with pytest.raises(NotFoundError, match=r"known: .Prüfung"):
                recipes.get_version(connection, unknown)
    for name in (" ", "a\nb", "x" * 201):
        with pytest.raises(UsageError, match="the recipe's name"):
            add(each_service, name)
