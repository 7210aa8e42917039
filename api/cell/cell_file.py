"""The TOML file that describes a cell."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from ...models.errors import UsageError
from ...models.store.inspections.trials import TRIAL_LINE
from ...models.store.names import checked_name


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class CameraAddress(NamedTuple):
    kind: str
    path: Path
    """The folder, or the GenTL producer."""
    serial: str


def _address(text: Any) -> Address:
    parts = urlsplit(f"//{text}")
    if not parts.hostname or parts.port is None:
        raise ValueError('it must be an address and a port, such as "192.168.0.5:5020"')
    return Address(parts.hostname, parts.port)


def _beside_the_file(path: Any, info: ValidationInfo) -> Path:
    return (info.context or Path()) / str(path)


def _source(text: Any, info: ValidationInfo) -> CameraAddress:
    kind, _, rest = str(text).partition(":")
    producer, _, serial = rest.rpartition("#")
    if kind in ("folder", "watch") and rest:
        return CameraAddress(kind, _beside_the_file(rest, info), "")
    if kind == "pylon" and rest:
        return CameraAddress(kind, Path(), rest)
    if kind == "gentl" and producer and serial:
        return CameraAddress(kind, _beside_the_file(producer, info), serial)
    raise ValueError("it must be pylon:SERIAL, gentl:PRODUCER.cti#SERIAL, watch:DIR or folder:DIR")


def _name(text: str) -> str:
    try:
        return checked_name(text, "it")
    except UsageError as error:
        raise ValueError(error) from None


Name = Annotated[str, AfterValidator(_name)]
Listen = Annotated[Address, PlainValidator(_address)]
File = Annotated[Path, BeforeValidator(_beside_the_file)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CameraTable(_Table):
    name: Name
    source: Annotated[CameraAddress, PlainValidator(_source)]
    trigger: Name | None = None
    """`software`, `free`, or an input such as `Line1`. By default software, if it has that."""
    exposure_us: float | None = Field(None, gt=0)
    gain_db: float | None = None
    features: dict[str, bool | int | float | str] = {}
    frame_within_ms: float | None = Field(None, gt=0)
    early_ms: float = Field(50, ge=0)

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        given = self.model_fields_set & {"trigger", "exposure_us", "gain_db", "features"}
        if given and self.source.kind in ("folder", "watch"):
            raise ValueError(f"a folder has no {min(given)}")
        return self


class ProductTable(_Table):
    number: int = Field(ge=1, le=65535)
    recipes: dict[Name, Name] = Field(min_length=1)


class ModbusTable(_Table):
    listen: Listen
    peers: list[IPvAnyNetwork] = Field(min_length=1)


class OpcUaTable(_Table):
    listen: Listen
    security: Literal["sign-and-encrypt", "none"] = "sign-and-encrypt"
    login: Literal["token", "none"] = "token"
    certificate: File | None = None
    private_key: File | None = None

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("give both certificate and private_key, or neither")
        return self


class CellFile(_Table):
    name: Name
    deadline_ms: float = Field(gt=0, le=600_000)
    max_in_flight: int = Field(8, ge=1, le=64)
    modbus: ModbusTable | None = None
    opcua: OpcUaTable | None = None
    camera: list[CameraTable] = Field(min_length=1, max_length=16)
    product: list[ProductTable] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.name == TRIAL_LINE:
            raise ValueError(f"the name {TRIAL_LINE!r} is kept for trial images: choose another")
        cameras, numbers = [c.name for c in self.camera], [p.number for p in self.product]
        for what, names in (("camera", cameras), ("product", numbers)):
            if twice := [name for name in names if names.count(name) > 1]:  # pyright: ignore[reportArgumentType]
                raise ValueError(f"the {what} {twice[0]!r} is there twice")
        for product in self.product:
            if unknown := product.recipes.keys() - cameras:
                raise ValueError(f"product {product.number} names no camera {min(unknown)!r}")
        for camera in self.camera:
            if (camera.frame_within_ms or 0) > self.deadline_ms:
                raise ValueError(f"frame_within_ms of {camera.name!r} is longer than deadline_ms")
        return self

    def frame_within_s(self, camera: CameraTable) -> float:
        return (camera.frame_within_ms or self.deadline_ms / 2) / 1000


def read_cell_file(path: Path) -> CellFile:
    """Raises UsageError, naming the file and each wrong key."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return CellFile.model_validate(table, context=path.absolute().parent)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror})") from None
    except ValidationError as error:
        raise UsageError(f"{path}: {'; '.join(map(_mistake, error.errors()))}") from None
    except ValueError as error:
        raise UsageError(f"{path}: not a TOML file: {error}") from None


def _mistake(error: Any) -> str:
    key = " ".join(str(each + 1) if isinstance(each, int) else each for each in error["loc"])
    plain = {"extra_forbidden": "there is no such key", "missing": "it is missing"}
    text = plain.get(error["type"]) or str(error["msg"]).removeprefix("Value error, ")
    return f"{key}: {text}" if key else text
