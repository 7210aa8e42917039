from sparsight.workers import loading


def test_recipes_that_take_turns_load_once_and_idle_ones_leave(service, monkeypatch):
    keys, loads = [service.storage.put(bytes([n]), "models") for n in range(12)], []

    def load(path):
        loads.append(path)
        return path

    for key in keys * 2:
        service.loader.model(key, load)
    assert len(loads) == len(keys)
    monkeypatch.setattr(loading, "_IN_USE_S", 0)
    for key in (keys[-1], keys[0]):
        service.loader.model(key, load)
    assert len(loads) == len(keys) + 1
