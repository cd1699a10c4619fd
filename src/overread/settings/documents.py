"""The review of AI-written documents."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

ENTAILMENT_MODELS = {
    "multilingual": "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "english": "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
}


class Seat(BaseModel):
    """One judge of the council. Named after a pack's role, it changes that role; otherwise it adds one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    role: str = Field(min_length=1)
    criteria: str | None = None
    model: str | None = None
    url: str | None = None
    key_env: str | None = None
    """The name of the environment variable that holds this model's key."""
    packs: tuple[str, ...] = ()
    """The packs that it sits on. Left out: those with this role, or all if it has its own criteria."""
    flags: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None


class DocumentSettings(BaseModel):
    packs: Path | None = Field(None, description="A folder of the site's own document packs.")
    council: tuple[Seat, ...] = Field(
        (),
        description="The judges of documents, each with `role` and any of `criteria`, `model`, `url`, "
        "`key_env`, `packs`, `flags` and `tools`. A pack's other roles run on `model`.",
    )
    connectors: Path | None = Field(
        None, description="The manifest of outside tools that checks and judges may call."
    )
    local_judge: bool = Field(
        True,
        description="Let an entailment model on this machine read the claims that no check settles, "
        "if the `semantic` extra is installed.",
    )
    local_judge_model: str = Field(
        ENTAILMENT_MODELS["multilingual"],
        min_length=1,
        description="Its multilingual model: the name on Hugging Face, or a folder that holds a copy.",
    )
    local_judge_english_model: str = Field(
        ENTAILMENT_MODELS["english"],
        min_length=1,
        description="The same for the model that reads an English document with an English source.",
    )
