"""Where Sparsight keeps its records and files, read from `SPARSIGHT_*` environment variables."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from platformdirs import user_data_path
from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from .errors import UsageError

# Celery and redis-py both read the broker's URL, and these are the options that they agree on.
_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_cert_reqs",
    "ssl_check_hostname",
)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Environment(BaseSettings):
    """The base of every group of settings. Read one with `load_settings`."""

    model_config = SettingsConfigDict(env_prefix="SPARSIGHT_", env_ignore_empty=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _trimmed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A line end from a Windows file would otherwise name a new, empty home or database."""
        trimmed = {k: v.strip() if isinstance(v, str) else v for k, v in given.items()}
        return {name: value for name, value in trimmed.items() if value != ""}


class Settings(Environment):
    """With nothing set: SQLite and files under `home`, and a worker inside the process."""

    home: Path = Field(default_factory=lambda: user_data_path("sparsight", appauthor=False))
    # URLs may hold passwords, so they stay out of logs.
    database_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = Field(default=None, repr=False)
    webhook_url: str | None = Field(default=None, repr=False)
    webhook_secret: str | None = Field(default=None, repr=False)
    webhook_proxy: str | None = Field(default=None, repr=False)
    mqtt_url: str | None = Field(default=None, repr=False)

    concurrency: int = Field(default_factory=_usable_cores, ge=1, le=1024)
    """Jobs that a worker runs at once."""
    lease_s: float = Field(default=15.0, ge=0.5, le=3600)
    """How long a silent worker keeps its jobs."""
    inspection_limit_s: float = Field(default=120.0, gt=0, le=86_400)
    """An inspection that takes longer ends as an `error`. A first one loads or compiles kernels."""
    max_training_mb: int | None = Field(default=None, ge=1)
    """The memory that a training may need, if that is to be less than what is free."""
    max_image_mb: int = Field(default=1024, ge=1)
    max_image_megapixels: float = Field(default=200, gt=0, le=100_000)
    min_free_mb: int = Field(default=500, ge=0)
    """With less room than this on a local disk, new images are refused."""
    disk_warning_percent: float = Field(default=80, gt=0, le=100)

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("broker_url")
    @classmethod
    def _redis(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if not url.startswith(("redis://", "rediss://")):
            raise ValueError("it must start with redis:// or rediss://")
        parts = urlsplit(url)
        if parts.fragment or not re.fullmatch("(/[0-9]*)?", parts.path):
            raise ValueError(
                "it must be like redis://:PASSWORD@HOST:6379/0, with any /, ? or # in the "
                "password percent-encoded"
            )
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if options.keys() - (_TLS_OPTIONS if parts.scheme == "rediss" else ()):
            raise ValueError(
                "remove the options after `?`, since Sparsight sets the timeouts itself. Only "
                f"rediss:// takes any: {', '.join(_TLS_OPTIONS)}"
            )
        return url

    @field_validator("storage_url")
    @classmethod
    def _plain_folder(cls, url: str | None) -> str | None:
        """A file:// URL becomes the path that it stands for."""
        if url is None or not url.lower().startswith("file:"):
            return url
        from urllib.request import url2pathname

        parts = urlsplit(url, allow_fragments=False)
        host = "" if parts.netloc.lower() == "localhost" else parts.netloc
        if re.match("[A-Za-z]:", host) and os.name == "nt":
            return url2pathname(host + parts.path)
        if host and os.name != "nt":
            raise ValueError(
                f"file://{host}/… names another computer. Mount its share, and give that folder. "
                "A folder of this computer takes three slashes: file:///FOLDER"
            )
        if parts.query or not parts.path.startswith("/"):
            raise ValueError("it must be like file:///FOLDER, or be the folder's plain path")
        folder = url2pathname(f"//{host}{parts.path}" if host else parts.path)
        if "%" in parts.path and folder != parts.path and Path(parts.path, "models").is_dir():
            raise ValueError(
                f"it stands for {folder}, but the files are in {parts.path}: give that path, "
                "without file://"
            )
        return folder

    @property
    def storage_folder(self) -> Path | None:
        """Where the stored files are; None if the storage is remote."""
        if self.storage_url is None:
            return self.home / "files"
        return None if "://" in self.storage_url else Path(self.storage_url).expanduser().absolute()

    @property
    def max_pixels(self) -> int:
        return int(self.max_image_megapixels * 1e6)

    def folder(self, name: str = "") -> Path:
        """A folder of `home`, created on first use and closed to other users."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.home / name).mkdir(exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot use {self.home} as SPARSIGHT_HOME: {error}") from error
        return self.home / name


Group = TypeVar("Group", bound=BaseSettings)


def load_settings(group: type[Group] = Settings) -> Group:
    """The environment's settings, or one line that names the variable at fault."""
    try:
        return group()
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        # A rule that spans several variables has no place, and names them itself.
        where = f"SPARSIGHT_{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise UsageError(where + cause) from None
    except SettingsError as error:
        raise UsageError(f"a SPARSIGHT_ variable is not valid JSON: {error}") from None
