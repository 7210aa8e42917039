"""A real server on a loopback port, and a client for each role."""

import io
import zipfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx
import pytest
from sparsight.api.server import serving
from sparsight.models.store.access.tokens import Role, create_token
from sparsight.workers.ingest.gate import Limits
from sparsight.workers.service import Service

from harness.site import Site


@dataclass(frozen=True)
class Api:
    service: Service
    url: str
    line: httpx.Client
    operator: httpx.Client
    admin: httpx.Client
    stranger: httpx.Client

    def inspect(self, image, recipe="part", **labels):
        """The finished inspection."""
        path = f"/recipes/{recipe}/inspections"
        response = self.line.post(path, content=image, params={"wait": 90, **labels})
        assert response.status_code == 200, response.text
        return response.json()

    def count(self, **filters):
        page = self.admin.get("/inspections", params={"limit": 1000, **filters})
        return len(page.json()["inspections"])


@contextmanager
def _served(service, **limits):
    with service.database.write() as connection:
        secrets = [create_token(connection, f"the {role}", role) for role in Role]
    with serving(service, port=0, limits=Limits(**limits)) as url, ExitStack() as clients:
        headers = [*({"Authorization": f"Bearer {secret}"} for secret in secrets), {}]
        # Plain HTTP needs no certificates, and loading them is most of a client's cost.
        options = {"base_url": f"{url}/api/v1", "timeout": 120, "trust_env": False, "verify": False}
        opened = (clients.enter_context(httpx.Client(headers=h, **options)) for h in headers)
        yield Api(service, url, *opened)


@pytest.fixture(scope="session")
def served():
    """`with served(service, max_batch=2) as api:` for a test that needs a server of its own."""
    return _served


@pytest.fixture(scope="module")
def api(tmp_path_factory, add_recipe):
    """Shared, with the recipe `part`. Tell a test's inspections apart by their lot."""
    with Site(tmp_path_factory.mktemp("api"), concurrency=2) as site:
        add_recipe(service := site.service())
        with _served(service, max_upload_mb=12, max_batch=4, max_dataset_mb=20) as api:
            yield api


@pytest.fixture(scope="session")
def good(dataset):
    return min((dataset / "train/good").iterdir()).read_bytes()


@pytest.fixture(scope="session")
def bad(dataset, detector):
    from sparsight.models.imaging.decoding import read_image

    def score(path):
        inspection = detector.inspect(read_image(path))
        return 0 if inspection.reason else inspection.score

    return max((dataset / "test").glob("*/*.png"), key=score).read_bytes()


@pytest.fixture(scope="session")
def zipped():
    """`zipped(folder, prefix)` or `zipped({name: bytes})` is a zip file's bytes."""

    def pack(source, prefix=""):
        if not isinstance(source, dict):
            paths = (path for path in sorted(source.rglob("*")) if path.is_file())
            source = {path.relative_to(source).as_posix(): path.read_bytes() for path in paths}
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in source.items():
                archive.writestr(prefix + name, data)
        return file.getvalue()

    return pack
