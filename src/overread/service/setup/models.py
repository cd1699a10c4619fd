"""Model providers: their addresses and keys, which of them judges, and trying one."""

from contextlib import closing
from typing import Literal
from urllib.parse import urlsplit

from overread.domain.actions import Author
from overread.domain.trace import Trace
from overread.domain.values import one_line
from overread.judges.model import Account, Models
from overread.judges.providers import is_local
from overread.service.runtime import Service
from overread.service.setup.changing import Mistake, audit, require_free, save
from overread.service.setup.choices import Council, Provider, Providers

Kind = Literal["openai-compatible", "openai", "azure", "anthropic", "google"]
"""Not ``command``: the view never decides which program runs."""

_WITHOUT_USUAL_URL = ("openai-compatible", "azure")
_TRY_SECONDS = 30


def providers(service: Service) -> Providers:
    return service.setup.choices.read("model", Providers)


def set_provider(
    service: Service, who: Author, kind: Kind, name: str, url: str, key: str, seen: str | None
) -> None:
    """Without ``key``, the one that is kept stays."""
    kept, sealing = providers(service), service.setup.sealing
    spec, account = _checked(service, kind, name, url, key)
    if spec in service.setup.fixed_models():
        raise Mistake("setup_model_fixed", "name")
    if account.key and not sealing.possible:
        raise Mistake("setup_no_secret", "key")
    sealed = account.key and sealing.seal(account.key, spec, account.url)
    listed = {one.spec: one for one in kept.providers}
    before, listed[spec] = listed.get(spec), Provider(spec=spec, url=account.url, sealed_key=sealed)
    details = {"before": _told(before), "after": _told(listed[spec]), "key": "entered" if key.strip() else ""}
    save(service, who, "model", Providers(providers=tuple(listed.values()), judge=kept.judge), seen, details)


def remove_provider(service: Service, who: Author, spec: str, seen: str | None) -> None:
    kept, setup = providers(service), service.setup
    if (before := kept.get(spec)) is None:
        raise Mistake("setup_gone", "spec")
    # Also where the settings overrule these choices today, for they count again once the settings do not.
    seated = any(seat.model == spec for seat in setup.choices.read("council", Council).seats)
    if seated or (kept.judge == spec and not setup.is_fixed("model")):
        raise Mistake("setup_model_in_use", "spec")
    left = tuple(one for one in kept.providers if one != before)
    judge = None if kept.judge == spec else kept.judge
    save(service, who, "model", Providers(providers=left, judge=judge), seen, {"before": _told(before)})


def set_judge(service: Service, who: Author, spec: str | None, seen: str | None) -> None:
    """None is the built-in judge."""
    require_free(service, "model")
    kept = providers(service)
    if spec and kept.get(spec) is None:
        raise Mistake("setup_gone", "spec")
    details = {"judge before": kept.judge or "built-in", "judge after": spec or "built-in"}
    save(service, who, "model", Providers(providers=kept.providers, judge=spec or None), seen, details)


def try_provider(service: Service, who: Author, kind: Kind, name: str, url: str, key: str) -> Trace:
    """Ask it, saved or not, one question with no patient in it. ``JudgeFailed`` says what went wrong."""
    spec, account = _checked(service, kind, name, url, key)
    audit(service, who, {"part": "model", "tried": _told(Provider(spec=spec, url=account.url))})
    timeout = min(service.settings.model_timeout, _TRY_SECONDS)
    settings = service.settings.model_copy(update={"model_timeout": timeout})
    with closing(Models(settings, {spec: account})) as models:
        return models.named(spec).ping()


def try_fixed(service: Service, who: Author, spec: str) -> Trace:
    """The same for a model that the settings name."""
    given = service.setup.given
    if spec not in service.setup.fixed_models():
        raise Mistake("setup_gone", "spec")
    audit(service, who, {"part": "model", "tried": spec})
    seat = next((one for one in given.council if one.model == spec and spec != given.model), None)
    models = service.models
    return (models.named(spec, url=seat.url, key_env=seat.key_env) if seat else models.named(spec)).ping()


def _checked(service: Service, kind: Kind, name: str, url: str, key: str) -> tuple[str, Account]:
    if not (name := one_line(name)):
        raise Mistake("setup_no_name", "name")
    spec, address, secret = f"{kind}:{name}", url.strip().rstrip("/") or None, key.strip() or None
    if not (_is_plain(address) if address else kind not in _WITHOUT_USUAL_URL):
        raise Mistake("setup_bad_url", "url")
    kept = providers(service).get(spec)
    if not secret and kept and kept.sealed_key:
        # Otherwise whoever may not read a key could have it sent to a server of their own.
        secret = service.setup.account(kept).key if kept.url == address else None
        if not secret:
            raise Mistake("setup_key_again", "key")
    if not (secret or address):
        raise Mistake("setup_no_key", "key")
    if secret and not (secret.isascii() and secret.isprintable()):
        raise Mistake("setup_bad_key", "key")
    if address and urlsplit(address).scheme != "https" and not is_local(address):
        raise Mistake("setup_no_tls", "url")
    return spec, Account(address, secret)


def _is_plain(url: str) -> bool:
    """A password or a query in it would be a key kept in the clear."""
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return whole and url.isprintable() and not any(char in url for char in "@?# ")


def _told(provider: Provider | None) -> str:
    return provider.model_dump_json(exclude={"sealed_key"}) if provider else ""
