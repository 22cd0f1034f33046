"""Where farm keeps things and which services it uses: from the environment, or from one file."""

import os
import socket
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from farm.model.errors import UserError
from farm.model.values import AnyCase, Duration, Frozen, Name

_FILES = ("~/.config/farm/farm.yaml", "/etc/farm/farm.yaml")


class Settings(Frozen):
    """Each key is also an environment variable, such as FARM_HOME, which wins over the file."""

    home: Path = Path("~/.local/share/farm")
    inventory: Path = Path("inventory.yaml")
    # URLs may hold passwords.
    url: Name | None = Field(default=None, repr=False)
    """That of `farm serve`. With it, commands ask that server and open no store."""
    token: Name | None = Field(default=None, repr=False)
    database_url: Name | None = Field(default=None, repr=False)
    broker_url: Name | None = Field(default=None, repr=False)
    artifact_url: Name | None = Field(default=None, repr=False)
    webhook_url: Name | None = Field(default=None, repr=False)
    web_token: Name | None = Field(default=None, repr=False)
    worker: Name = Field(default_factory=socket.gethostname)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] | None = None
    log_format: Annotated[Literal["text", "json"], AnyCase] = "text"
    lease: Duration = Field(default=30, ge=1)
    """How long an attempt may go without a heartbeat before its task is given to another."""

    @property
    def is_fleet(self) -> bool:
        """Whether this process opens a fleet's store."""
        return self.url is None and (
            self.broker_url is not None or (self.database_url or "").startswith("postgres")
        )

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    @property
    def store_url(self) -> str:
        return self.database_url or f"sqlite:///{self.home / 'farm.db'}"


def load_settings(*, inventory: Path | None = None, on_store: bool = False) -> Settings:
    """`on_store` is for the farm's own services, which are no clients even where FARM_URL is set."""
    from_environment = {
        key: value
        for key in Settings.model_fields
        if (value := os.environ.get(f"FARM_{key.upper()}", "").strip())
    }
    chosen: dict[str, object] = ({"inventory": inventory} if inventory else {}) | (
        {"url": None} if on_store else {}
    )
    try:
        settings = Settings.model_validate({**_from_file(), **from_environment, **chosen})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"FARM_{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None
    if settings.broker_url and not settings.database_url:
        raise UserError("FARM_BROKER_URL is set, but FARM_DATABASE_URL is not. A fleet needs both.")
    return settings.model_copy(
        update={"home": settings.home.expanduser().absolute(), "inventory": settings.inventory.expanduser()}
    )


def _from_file() -> dict[str, object]:
    named = os.environ.get("FARM_CONFIG")
    usual = (path for path in (Path(name).expanduser() for name in _FILES) if os.access(path, os.R_OK))
    path = Path(named) if named else next(usual, None)
    if path is None or named == os.devnull:
        return {}
    from farm.config.document import Document

    document = Document.load(path)
    values = document.parse(Settings, document.data).model_dump(exclude_unset=True)
    return {
        key: document.folder / value.expanduser() if isinstance(value, Path) else value
        for key, value in values.items()
    }
