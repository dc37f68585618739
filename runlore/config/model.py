"""The settings of the chat model and of the embedding model."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from runlore.config.fields import AnyCase, EnvName, Interval, Section, Url


class Pricing(Section):
    """What a model costs."""

    input_usd_per_mtok: NonNegativeFloat = 0
    """US dollars for a million input tokens."""
    output_usd_per_mtok: NonNegativeFloat = 0
    """US dollars for a million output tokens."""
    cached_input_usd_per_mtok: NonNegativeFloat | None = None
    """US dollars for a million cached input tokens. The default is the price of other input."""

    @property
    def is_stated(self) -> bool:
        """Whether the config gives the prices of both input and output, even as 0."""
        return {"input_usd_per_mtok", "output_usd_per_mtok"} <= self.model_fields_set


Provider = Annotated[Literal["openai", "anthropic", "gemini", "azure", "bedrock"], AnyCase]


class Endpoint(Section):
    """A chat model and the server that runs it."""

    provider: Provider = "openai"
    """`openai`, `anthropic`, `gemini`, `azure` or `bedrock`."""
    base_url: Url | None = None
    """The URL of any OpenAI-compatible server, or of an Azure resource or a Bedrock endpoint."""
    api: Annotated[Literal["native", "chat"], AnyCase] | None = None
    """`native` for the provider's own API, or `chat` for Chat Completions. The default is `native`,
    but `chat` where `base_url` is not the provider's own."""
    region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = None
    """The AWS region, which `bedrock` needs."""
    model: str | None = None
    """The model's name. Without it no model is used, and triage answers what recall cannot."""
    api_key_env: EnvName | None = None
    """The variable that holds the API key. Without it no key is sent, and `bedrock` signs its
    requests with the AWS credentials that it finds."""
    max_tokens: PositiveInt | None = None
    """The longest reply, in tokens. The default is 8,192."""
    context_tokens: PositiveInt | None = None
    """The size of the context window. Set it for a server that may cut long prompts silently.
    Below about 4,000, the model gets no tools."""
    effort: str | None = None
    """The reasoning effort, such as `low` or `high`. It is left out if the model refuses it."""
    pricing: Pricing = Pricing()
    """The prices from which a verdict's cost is computed."""


class Embeddings(Section):
    """An embedding model.

    It inherits nothing from the chat model and has no default server, so that a key is never sent
    to a server that it was not meant for.
    """

    base_url: Url | None = None
    """The URL of a server with OpenAI's `/embeddings` route."""
    model: str | None = None
    """The embedding model's name."""
    api_key_env: EnvName | None = None
    """The variable that holds this server's key. No other key is ever sent to it."""
    timeout: Interval = timedelta(seconds=2)
    """The longest that a search, a question or a recall waits for embeddings."""

    @model_validator(mode="after")
    def _check_is_complete(self) -> Self:
        is_used = self.base_url or self.model or self.api_key_env
        if is_used and not (self.base_url and self.model):
            raise ValueError("needs both base_url and model; set them, or remove the section")
        return self


class ModelSettings(Endpoint):
    """The chat model, with the optional models for verification and embeddings."""

    verify: Endpoint | None = None
    """Any of the keys above, such as `model.verify.model`, for the verify pass alone. It inherits
    the others, except that another server does not get `api_key_env`."""
    embeddings: Embeddings = Embeddings()
    """An embedding model, which finds entries that are worded differently. It needs both
    `base_url` and `model`, and inherits nothing from the chat model."""

    @property
    def verifier(self) -> Endpoint:
        """The endpoint for the verify pass: this one, with the overrides in `verify`.

        A key belongs to its server, so another server does not inherit it, or AWS credentials.
        """
        values: dict[str, Any] = {name: getattr(self, name) for name in Endpoint.model_fields}
        if self.verify is None:
            return Endpoint(**values)
        overrides = {name: getattr(self.verify, name) for name in self.verify.model_fields_set}
        if overrides.get("provider", self.provider) != self.provider:
            values |= {"base_url": None, "api_key_env": None, "api": None}
        elif _origin(overrides.get("base_url", self.base_url)) != _origin(self.base_url):
            values |= {"api_key_env": None, "api": None}
            if self.provider == "bedrock":
                values["provider"] = "openai"
        return Endpoint(**(values | overrides))

    @model_validator(mode="after")
    def _check_names_a_model(self) -> Self:
        if not self.model and (self.base_url or self.api_key_env):
            raise ValueError("model.model is missing; name the model to use")
        return self

    @model_validator(mode="after")
    def _check_names_a_server(self) -> Self:
        for section, endpoint in (("model", self), ("model.verify", self.verifier)):
            if endpoint.provider == "azure" and not endpoint.base_url:
                raise ValueError(f"{section}.base_url is missing; give your Azure resource's URL")
            if endpoint.provider == "bedrock" and not endpoint.region:
                raise ValueError(f"{section}.region is missing; name the model's AWS region")
        return self


def _origin(url: str | None) -> tuple[str, str]:
    """Return a URL's scheme, and its host with the port."""
    parts = urlsplit(url or "")
    return parts.scheme, parts.netloc.lower()
