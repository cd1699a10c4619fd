"""Embeddings, and where their vectors are kept."""

from pydantic import BaseModel, Field, SecretStr


class SearchSettings(BaseModel):
    embeddings: bool = Field(
        True, description="Search by meaning as well as by words, if the `semantic` extra is installed."
    )
    embedding_model: str = Field(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        min_length=1,
        description="A sentence-transformers model: its name on Hugging Face, or a folder that holds it.",
    )
    iris_host: str | None = Field(
        None, description="Keep vectors in this IRIS (needs the `iris` extra), not in the data folder."
    )
    iris_port: int = Field(1972, ge=1, le=65535, description="The SQL port of IRIS.")
    iris_namespace: str = Field("USER", description="The IRIS namespace of the vector tables.")
    iris_username: str = Field("", description="An IRIS user who may create tables in that namespace.")
    iris_password: SecretStr = Field(SecretStr(""), description="That user's password.")
    iris_sslconfig: str | None = Field(
        None, description="For TLS on the SQL port: a configuration's name in the driver's SSL settings file."
    )
