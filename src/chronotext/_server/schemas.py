"""The bodies of requests and of replies. OpenAPI is made from these."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

_EXAMPLE = "My token has not worked since Monday."


def _whole(value: object) -> object:
    """In JSON, 3.0 is as good an integer as 3."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _Strict(BaseModel):
    # A misspelt option must not be ignored in silence.
    model_config = ConfigDict(extra="forbid")


class Document(_Strict):
    text: str = Field(examples=[_EXAMPLE])
    metadata: dict[str, str] | None = Field(
        default=None, description="For a model trained with --meta."
    )


class Options(_Strict):
    explain: bool = Field(False, strict=True, description="Add the terms that decided.")
    top: Annotated[int, Field(ge=0, le=100, strict=True), BeforeValidator(_whole)] = Field(
        0, description="Add so many of the likeliest labels."
    )
    min_precision: Annotated[float, Field(gt=0, lt=1, strict=True)] | None = Field(
        None, description="Add needs_review, so that the other predictions are this precise."
    )


class Question(Options, Document):
    pass


class Questions(Options):
    texts: list[str | Document]


def questions_up_to(most: int) -> type[Questions]:
    """With the limit in the schema, a longer batch is refused before the rest of it is checked."""
    limit = Field(max_length=most, fail_fast=True, examples=[[_EXAMPLE]])
    return create_model("Questions", __base__=Questions, texts=(list[str | Document], limit))


class Chance(BaseModel):
    label: str
    probability: float


class Term(BaseModel):
    term: str
    weight: float


class Prediction(BaseModel):
    predicted: str = Field(description="The labels joined by |, as `predict` writes them.")
    labels: list[str] = Field(description="The best first.")
    confidence: float = Field(description="The chance that a label is right.")
    needs_review: bool | None = None
    top: list[Chance] | None = None
    explanation: list[Term] | None = None


class Answer(Prediction):
    model: str = Field(description="The id of the model that answered.")


class Answers(BaseModel):
    model: str = Field(description="The id of the model that answered.")
    predictions: list[Prediction]


class Status(BaseModel):
    status: Literal["ok"] = "ok"
    model: str
    stale: bool = Field(description="The file has been replaced, but by one that cannot be used.")


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, and what to do.")
