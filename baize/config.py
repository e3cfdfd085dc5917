"""The configuration file, composed of the models that each package owns."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from io import StringIO
from pathlib import Path
from typing import Any, Self, get_args
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import BaseModel, Field, PrivateAttr, ValidationError, field_validator, model_validator

from baize import documents, variables
from baize.channels.chat.settings import AdapterSettings, SlackSettings
from baize.channels.inbox.settings import InboxChannel
from baize.channels.outbox.settings import WebhookSettings
from baize.connectors.settings import DeclaredConnector
from baize.errors import Invalid
from baize.jsontext import Json
from baize.model.settings import ModelSettings
from baize.operations.settings import OperationsSettings
from baize.runs.settings import DEFAULT_MODEL, Agent, Id, RunSettings

DEFAULT_FILE = "baize.yaml"


class Config(OperationsSettings, RunSettings):
    listen: str = Field("127.0.0.1:8080", description="HOST:PORT.")
    public_url: str = Field("", description="For links and callback URLs. Defaults to `listen`.")
    data_dir: Path = Field(Path("data"), description="Holds baize.db.")
    workers: int = Field(1, ge=1, le=64, description="Processes. They share the database.")
    model: ModelSettings | None = Field(None, description="The model named `default`.")
    models: dict[Id, ModelSettings] = Field({}, description="More models, by the name that agents use.")
    agents: list[Agent] = Field([], description="Each is a prompt with its tools.")
    skills_dir: Path | None = Field(None, description="Holds a folder with a SKILL.md for each skill.")
    connectors: list[DeclaredConnector] = Field([], description="Where tools come from.")
    inbox: list[InboxChannel] = Field([], description="Channels for signed webhooks.")
    webhooks: list[WebhookSettings] = Field([], description="Where the events of runs are sent.")
    chat: list[AdapterSettings] = Field([], description="Adapters that bridge messengers.")
    slack: SlackSettings | None = Field(None, description="The Slack app.")

    _folder: Path = PrivateAttr()
    _environment: Mapping[str, str] = PrivateAttr()

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def environment(self) -> Mapping[str, str]:
        """The process's variables, over those of the `.env` beside the file."""
        return self._environment

    @property
    def database(self) -> Path:
        return self.data_dir / "baize.db"

    @field_validator("listen")
    @classmethod
    def _has_a_port(cls, value: str) -> str:
        host, _, port = value.rpartition(":")
        if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
            raise ValueError("write HOST:PORT, such as 127.0.0.1:8080")
        return value

    @field_validator("public_url")
    @classmethod
    def _is_a_url(cls, value: str) -> str:
        url = urlsplit(value)
        if url.scheme not in ("http", "https") or not url.hostname or url.query or url.fragment:
            raise ValueError("write a URL such as https://baize.example.com or https://example.com/baize")
        return value.rstrip("/")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        local = self.listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
        self.public_url = self.public_url or f"http://{local}"
        if self.model and DEFAULT_MODEL in self.models:
            raise ValueError("give `model` or `models.default`, not both")
        self.models = ({DEFAULT_MODEL: self.model} if self.model else {}) | self.models
        if not self.models:
            raise ValueError("model: name one, as in {base_url: https://api.openai.com/v1, name: gpt-5}")
        for key, value in self:
            ids = (
                Counter(getattr(item, "id", at) for at, item in enumerate(value))
                if isinstance(value, list)
                else {}
            )
            if repeated := [id for id, count in ids.items() if count > 1]:
                raise ValueError(f"{key}: the id {repeated[0]!r} is used twice")
        for agent in self.agents:
            if agent.model not in self.models:
                raise ValueError(f"agents.{agent.id}.model: choose one of {', '.join(self.models)}")
        return self


def locate(path: Path | None = None) -> Path:
    return (path or Path(os.environ.get("BAIZE_CONFIG") or DEFAULT_FILE)).absolute()


def load(path: Path | None = None, adapt: Callable[[Json, Mapping[str, str]], Json] | None = None) -> Config:
    """Raises Invalid, naming the file and the key. `adapt` gets the file as written, and the variables."""
    path = locate(path)
    try:
        written = documents.parse(path.read_bytes(), path.name)
        environment = _dotenv(path.with_name(".env")) | os.environ
    except FileNotFoundError:
        raise Invalid(
            f"There is no {path}. `baize init` writes one; --config or BAIZE_CONFIG names another."
        ) from None
    except OSError as error:
        raise Invalid(f"{error.filename} cannot be read: {error.strerror}.") from None
    if not isinstance(written, dict):
        raise Invalid(f"{path.name}: expected settings such as `model:` and `agents:`.")
    try:
        # A key whose entries are all commented out reads as null.
        given = {
            key: variables.expand(value, key, environment)
            for key, value in (adapt(written, environment) if adapt else written).items()
            if value is not None
        }
        config = Config.model_validate(given)
        _anchor(config, path.parent)
    except ValidationError as error:
        raise _unknown_key(error, path.name) or Invalid.of(error, path.name) from None
    except Invalid as error:
        raise Invalid(f"{path.name}: {error}") from None
    config._folder, config._environment = path.parent, environment
    return config


def _dotenv(path: Path) -> dict[str, str]:
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8. Save it as UTF-8.") from None
    values = dotenv_values(stream=StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _unknown_key(error: ValidationError, file: str) -> Invalid | None:
    """A misspelt key comes first, as it is usually why another seems to be missing."""
    for problem in error.errors():
        if problem["type"] == "extra_forbidden":
            *steps, key = map(str, problem["loc"])
            models: list[type[BaseModel]] = [Config]
            for step in steps:
                inner = [
                    model.model_fields[step].annotation for model in models if step in model.model_fields
                ]
                models = [model for annotation in inner for model in _models_in(annotation)] or models
            valid = [field.alias or name for model in models for name, field in model.model_fields.items()]
            nearest = "".join(
                f" The nearest is {name!r}." for name in get_close_matches(key.lower(), valid, 1, 0)
            )
            return Invalid(f"{file}: {'.'.join((*steps, key))} is not a setting.{nearest}")
    return None


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if inner := get_args(annotation):
        return [model for one in inner for model in _models_in(one)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []


def _anchor(value: Any, folder: Path) -> Any:
    """Makes every path in the settings start at the file."""
    if isinstance(value, Path):
        if "\0" in (path := os.path.expanduser(value)) or path.startswith("~"):  # noqa: PTH111
            raise Invalid(f"{str(value)!r} is not a path here. For your home folder, start it with ~/.")
        return folder / path
    if isinstance(value, list):
        return [_anchor(inner, folder) for inner in value]
    if isinstance(value, dict):
        return {key: _anchor(inner, folder) for key, inner in value.items()}
    if isinstance(value, BaseModel):
        vars(value).update(_anchor(vars(value), folder))
    return value
