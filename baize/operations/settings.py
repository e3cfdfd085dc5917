"""What the configuration file says about logs and retention."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, field_validator

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class OperationsSettings(BaseModel):
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = Field(
        "info", description="`debug` also quotes exceptions, which may hold secrets."
    )
    log_format: Annotated[Literal["text", "json"], AnyCase] = Field(
        "text", description="One record a line, on stderr."
    )
    retention_days: float | None = Field(
        None, gt=0, le=36500, description="Remove a conversation and its runs once it is idle for this long."
    )

    @field_validator("retention_days", mode="before")
    @classmethod
    def _is_no_switch(cls, value: object) -> object:
        if isinstance(value, bool):  # `on` would pass as one day.
            raise ValueError("write a number of days, or leave it out to keep everything")
        return value
