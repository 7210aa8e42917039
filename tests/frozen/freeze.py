"""Write what this release stores, for every later release to open: `freeze.py NAME`.

Run it once for each new format, and never replace a file that it has written.
"""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from safetensors.numpy import save_file
from sparsight.models.imaging.simulator import write_dataset

HERE = Path(__file__).parent
METHODS = {
    "paper": (),
    "original": ("--resolution", "16"),
    "sparse": (),
    "deep": ("--weights", "../weights"),
}


def freeze(folder):
    def run(*arguments):
        done = subprocess.run(
            [Path(sys.executable).with_name("sparsight"), *arguments],
            cwd=folder,
            env=os.environ | {"SPARSIGHT_HOME": "home"},
            stdout=subprocess.PIPE,
            text=True,
        )
        assert done.returncode in (0, 1), arguments
        return done.stdout

    write_dataset(folder / "images", shape=(64, 80), train=10, good=3, per_type=5, strength=0.9)
    (folder.parent / "weights").mkdir()
    networks = runpy.run_path(str(HERE.parent / "models/detection/test_network.py"))
    save_file(networks["random_mobilenet"](), folder.parent / "weights/model.safetensors")
    for method, options in METHODS.items():
        run("train", method, "images/train/good", "--method", method, *options)
    run("tune", "sparse", "images")
    run("learn-types", "sparse", "images")
    for method in METHODS:
        run("inspect", method, "images/test", "--lot", "Prüfung 1")
    expected = {
        "results": [json.loads(line) for line in run("results", "--json").splitlines()],
        "recipes": json.loads(run("recipes", "--json")),
    }
    (folder / "expected.json").write_text(json.dumps(expected))
    run("export", "sparse", "sparse.sparsight")
    run("backup", "backup")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (site := Path(scratch, "site")).mkdir()
        freeze(site)
        shutil.make_archive(str(HERE / sys.argv[1]), "xztar", site, owner="root", group="root")
