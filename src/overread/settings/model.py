"""The language model in the judge's seat."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, SecretStr


class ModelSettings(BaseModel):
    model: str | None = Field(
        None,
        description="`PROVIDER:NAME`, where the provider is `openai-compatible`, `openai`, `azure`, "
        "`anthropic`, `google` or `command`. Without it the built-in judge works alone and nothing is sent "
        "anywhere.",
    )
    model_commands: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(
        {}, description="For `command:NAME`: each name's program and its arguments. `claude` is preset."
    )
    model_url: str | None = Field(
        None, description="The model's base URL. `openai-compatible` and `azure` need one."
    )
    model_key: SecretStr | None = Field(
        None, description="The API key, in place of the provider's usual variable such as `OPENAI_API_KEY`."
    )
    model_api_version: str = Field(
        "2024-10-21", description="Azure's `api-version`. It is not sent to a URL that ends in `/v1`."
    )
    model_timeout: float = Field(
        120,
        gt=0,
        allow_inf_nan=False,
        description="Seconds for one whole reply. A reply that may pass 8,192 tokens gets that much more.",
    )
    model_concurrency: int = Field(
        8, ge=1, description="How many requests one process has open at a time, to all models together."
    )
    model_reasoning: Literal["low", "medium", "high"] | None = Field(
        None, description="Ask the model to reason with this effort, and keep its summary in the trace."
    )
    model_schema_with_tools: bool = Field(
        True,
        description="Turn off for a server that cannot call tools while it is held to a JSON schema, "
        "and does not say so (Ollama, vLLM).",
    )
