"""The systems around a factory's service: a webhook receiver, an MQTT broker and an S3 store."""

import json
import os
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from .processes import Process, free_port, listens
from .servers import _Server, find_program


@dataclass(frozen=True)
class Post:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Receiver:
    """Keeps each POST that it accepts. `answer` chooses the status, and may take its time."""

    def __init__(self) -> None:
        self.posts: list[Post] = []
        self.answer: Callable[[Post], int] = lambda _: 204
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                headers = {name.lower(): value for name, value in self.headers.items()}
                post = Post(self.path, headers, self.rfile.read(int(headers["content-length"])))
                if (status := receiver.answer(post)) < 300:
                    receiver.posts.append(post)
                self.send_response(status)
                self.send_header("content-length", "0")
                self.send_header("location", "/elsewhere")
                self.end_headers()

            def log_message(self, format: str, *args: Any) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/results"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class Mosquitto(_Server):
    """One user, who may use the topics under `plant/`. Sessions outlive a graceful restart."""

    USER, PASSWORD = "line", "p@ss word"

    def __init__(self) -> None:
        self._program = find_program("mosquitto")
        super().__init__()
        command = [find_program("mosquitto_passwd"), "-c", "-b", "users", self.USER, self.PASSWORD]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        (self.folder / "rights").write_text(f"user {self.USER}\ntopic readwrite plant/#\n")
        lines = [f"listener {self.port} 127.0.0.1", "password_file users", "acl_file rights"]
        lines += ["persistence true", "user root"]  # the user matters only when started by root
        (self.folder / "config").write_text("\n".join(lines) + "\n")
        self.address = f"mqtt://line:p%40ss%20word@127.0.0.1:{self.port}"
        self.start()

    def start(self) -> None:
        command = [self._program, "-c", "config"]
        self.process = Process(command, self.folder / "log", cwd=self.folder)
        self.process.until(lambda: listens(self.port), "Mosquitto")


class Seaweed(_Server):
    """SeaweedFS with its S3 gateway. `variables` lead an S3 client to it and nowhere else."""

    def __init__(self) -> None:
        program = find_program("weed")
        super().__init__()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        keys = {"AWS_ACCESS_KEY_ID": "sparsight", "AWS_SECRET_ACCESS_KEY": os.urandom(16).hex()}
        self.variables = keys | {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        ports = {self.port}
        while len(ports) < 8:
            ports.add(free_port())
        names = [f"{part}.port" for part in ("master", "volume", "filer")]
        names += [f"{name}.grpc" for name in (*names, "s3.port")]
        command = [program, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
        command += [f"-{n}={port}" for n, port in zip(names, ports - {self.port}, strict=True)]
        command += [f"-s3.port={self.port}", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-master.peers=none"]
        command += [f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("filer", "s3")]
        self.process = Process(command, self.folder / "log", cwd=self.folder, env=os.environ | keys)
        self.process.until(lambda: listens(self.port), "SeaweedFS")

    def new_bucket(self) -> str:
        """The storage URL of a fresh bucket. `variables` must be in the environment."""
        import fsspec

        name = f"test-{os.urandom(6).hex()}"
        store = fsspec.filesystem("s3", endpoint_url=self.endpoint)
        store.mkdir(name)
        # Its first uploads side by side can stall for long, and this client waits them out.
        store.pipe({f"{name}/warm-up/{number}": bytes(8000) for number in range(8)})
        return f"s3://{name}/plant-1"
