"""Set-up, for the role ``admin``. Nothing here gives a key back, or says anything of a patient."""

from typing import Annotated, Literal

from fastapi import Form, UploadFile
from pydantic import BaseModel, ConfigDict, Field, SecretStr

from overread.jobs.indexing import GUIDELINES, Upload
from overread.jobs.workflows import Jobs
from overread.service.setup import council, facilities, guidelines, models, policy, roles
from overread.service.tokens import MAX_NAME, Token
from overread.settings.access import Role
from overread.web.access import Admin, TheJobs, TheService
from overread.web.api.routing import api_router
from overread.web.errors import Problem, explain

router = api_router("Set-up", "/setup")

MAX_LINE, MAX_PROSE, MAX_DAYS = 2_000, 20_000, 36_500
_Name = Annotated[str, Field(max_length=MAX_NAME)]
_Line = Annotated[str, Field(max_length=MAX_LINE)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Change(_Strict):
    seen: str | None = Field(
        None, description="The part's version as last seen: 409 if it has changed since."
    )


class Saved(BaseModel):
    versions: dict[str, str] = Field(description="Of each part that has ever been changed.")


class NewToken(_Strict):
    name: _Name
    role: Role
    days: int | None = Field(None, ge=1, le=MAX_DAYS)


class IssuedToken(BaseModel):
    token: Token
    secret: str = Field(description="It cannot be shown again.")


class Named(_Strict):
    id: _Name


class Group(_Change):
    group: _Line
    role: Role | None = Field(None, description="None takes the group's role away.")


class TypedFacility(_Change):
    new: bool = Field(False, description="Refuse an AE title that is taken.")
    ae_title: _Name
    name: _Line
    city: _Line = ""
    aliases: _Line = Field("", description="Parted by semicolons, as are `icz` and `icp`.")
    icz: _Line = ""
    icp: _Line = ""
    email: _Line = ""
    phone: _Line = ""
    contact: _Line = ""


class ListedFacility(_Change):
    ae_title: _Line


class Indexing(BaseModel):
    url: str = Field(description="Ask here how far it has come.")
    state: Literal["running", "done", "failed"]
    stage: str = ""
    done: int = 0
    total: int = 0
    problem: Problem | None = None


class TypedPolicy(policy.TypedPolicy):
    """A policy, with the version of the set-up's part that was shown beside it."""

    # Built later, it would miss FastAPI's filter for pydantic's false warning about a body's name.
    model_config = ConfigDict(defer_build=False)


class TypedProvider(_Change):
    kind: models.Kind
    name: _Name
    url: _Line = ""
    key: SecretStr = Field(
        SecretStr(""), max_length=MAX_PROSE, description="Without it, the saved one stays."
    )


class ListedModel(_Change):
    spec: _Line = Field("", description="`PROVIDER:NAME`. For the judge, none is the built-in one.")


class Tried(BaseModel):
    seconds: float


class ListedSeat(_Change):
    pack: _Name
    role: _Name


class TypedSeat(ListedSeat):
    criteria: str = Field("", max_length=MAX_PROSE)
    model: _Line = Field("", description="A saved provider's `PROVIDER:NAME`. The judge's model otherwise.")


@router.get("")
def read_setup_versions(_who: Admin, service: TheService) -> Saved:
    """The versions to send as `seen`."""
    return Saved(versions={part: stamp.version for part, stamp in service.setup.choices.stamps().items()})


def _saved(who: Admin, service: TheService, jobs: Jobs) -> Saved:
    """After a change that open cases may rest on."""
    jobs.engine.check_now("rules")
    return read_setup_versions(who, service)


@router.post("/tokens")
def create_token(who: Admin, service: TheService, new: NewToken) -> IssuedToken:
    """Make a bearer token."""
    token, secret = roles.create_token(service, who.author, new.name, new.role, new.days)
    return IssuedToken(token=token, secret=secret)


@router.post("/tokens/revoke")
def revoke_token(who: Admin, service: TheService, token: Named) -> Saved:
    """Revoke a token, which ends its sessions too."""
    roles.revoke_token(service, who.author, token.id)
    return read_setup_versions(who, service)


@router.post("/groups")
def set_group_role(who: Admin, service: TheService, typed: Group) -> Saved:
    """Give a group of the OIDC provider a role."""
    roles.set_group(service, who.author, typed.group, typed.role, typed.seen)
    return read_setup_versions(who, service)


@router.post("/facilities")
def set_facility(who: Admin, service: TheService, jobs: TheJobs, typed: TypedFacility) -> Saved:
    """Add or change one facility."""
    columns = typed.model_dump(exclude={"seen", "new"})
    facilities.set_facility(service, who.author, columns, typed.seen, new=typed.new)
    return _saved(who, service, jobs)


@router.post("/facilities/remove")
def remove_facility(who: Admin, service: TheService, jobs: TheJobs, listed: ListedFacility) -> Saved:
    """Take a facility out of the directory."""
    facilities.remove_facility(service, who.author, listed.ae_title, listed.seen)
    return _saved(who, service, jobs)


@router.post("/facilities/upload")
def replace_directory(who: Admin, service: TheService, jobs: TheJobs, file: UploadFile) -> Saved:
    """Replace the whole directory with a CSV or xlsx."""
    facilities.replace_directory(service, who.author, (file.filename or "the file")[-200:], file.file.read())
    return _saved(who, service, jobs)


@router.post("/guidelines", status_code=202)
def upload_guideline(
    who: Admin,
    service: TheService,
    jobs: TheJobs,
    file: UploadFile,
    title: Annotated[str, Form(max_length=MAX_NAME)] = "",
) -> Indexing:
    """Add a guideline: a PDF or plain text. It is indexed in the background."""
    id = guidelines.receive_guideline(service, file.filename or "guideline", title, file.file.read())
    run = jobs.indexing.start(GUIDELINES, Upload(id=id, who=who.author))
    return Indexing(url=f"{router.prefix}/guidelines/{run.id}", state=run.state)


@router.get("/guidelines/{run}")
def read_indexing(_who: Admin, jobs: TheJobs, run: str) -> Indexing:
    """How far an upload's indexing has come."""
    now = jobs.indexing.read(GUIDELINES, run)
    problem = explain(now.error)[1] if now.error else None
    url = f"{router.prefix}/guidelines/{run}"
    return Indexing(url=url, state=now.state, problem=problem, **now.progress or {})


@router.post("/guidelines/remove")
def remove_guideline(who: Admin, service: TheService, jobs: TheJobs, guideline: Named) -> Saved:
    """Remove a guideline. Past citations keep their quote and page."""
    guidelines.remove_guideline(service, who.author, guideline.id)
    return _saved(who, service, jobs)


@router.post("/policy")
def set_policy(who: Admin, service: TheService, jobs: TheJobs, typed: TypedPolicy) -> Saved:
    """Put a policy in force."""
    policy.set_policy(service, who.author, typed.policy(), typed.seen)
    return _saved(who, service, jobs)


@router.post("/models")
def set_provider(who: Admin, service: TheService, jobs: TheJobs, typed: TypedProvider) -> Saved:
    """Add or change a model."""
    key = typed.key.get_secret_value()
    models.set_provider(service, who.author, typed.kind, typed.name, typed.url, key, typed.seen)
    return _saved(who, service, jobs)


@router.post("/models/remove")
def remove_provider(who: Admin, service: TheService, listed: ListedModel) -> Saved:
    """Remove a model that is not in use, and its key."""
    models.remove_provider(service, who.author, listed.spec, listed.seen)
    return read_setup_versions(who, service)


@router.post("/models/judge")
def set_judge(who: Admin, service: TheService, jobs: TheJobs, listed: ListedModel) -> Saved:
    """Put a model in the judge's seat."""
    models.set_judge(service, who.author, listed.spec, listed.seen)
    return _saved(who, service, jobs)


@router.post("/models/try")
def try_model(who: Admin, service: TheService, asked: TypedProvider | ListedModel) -> Tried:
    """Ask a model as typed, or one that the settings name, a question with no patient in it."""
    if isinstance(asked, ListedModel):
        trace = models.try_fixed(service, who.author, asked.spec)
    else:
        key = asked.key.get_secret_value()
        trace = models.try_provider(service, who.author, asked.kind, asked.name, asked.url, key)
    return Tried(seconds=round(trace.seconds, 1))


@router.post("/council")
def set_seat(who: Admin, service: TheService, jobs: TheJobs, typed: TypedSeat) -> Saved:
    """Change a role of a pack's council, or add one."""
    council.set_seat(service, who.author, typed.pack, typed.role, typed.criteria, typed.model, typed.seen)
    return _saved(who, service, jobs)


@router.post("/council/remove")
def remove_seat(who: Admin, service: TheService, jobs: TheJobs, listed: ListedSeat) -> Saved:
    """Remove an added role, or give one of the pack's its own criteria and model back."""
    council.remove_seat(service, who.author, listed.pack, listed.role, listed.seen)
    return _saved(who, service, jobs)
