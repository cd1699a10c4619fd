"""Who has which role: tokens, and the groups of the hospital's OIDC provider."""

from datetime import timedelta

from overread.domain.actions import Author
from overread.domain.values import one_line
from overread.service.accounts import Accounts
from overread.service.runtime import Service
from overread.service.setup.changing import Mistake, audit, require_free, save
from overread.service.setup.choices import GroupRoles
from overread.service.tokens import Token
from overread.settings.access import Role


def create_token(service: Service, who: Author, name: str, role: Role, days: int | None) -> tuple[Token, str]:
    """The token, and its secret."""
    if not (name := one_line(name)):
        raise Mistake("setup_no_name", "name")
    tokens = Accounts(service).tokens
    secret = tokens.create(name, role, lifetime=timedelta(days=days) if days else None)
    token = tokens.find(secret)
    assert token is not None
    audit(service, who, {"part": "tokens", "added": token.model_dump_json()})
    return token, secret


def revoke_token(service: Service, who: Author, id: str) -> None:
    tokens = Accounts(service).tokens
    token = next((one for one in tokens.list() if one.id == id and one.revoked is None), None)
    if token is None:
        raise Mistake("setup_gone", "id")
    tokens.revoke(token.id)
    audit(service, who, {"part": "tokens", "removed": token.model_dump_json()})


def set_group(service: Service, who: Author, group: str, role: Role | None, seen: str | None) -> None:
    require_free(service, "oidc_roles")
    if not (group := group.strip()):
        raise Mistake("setup_no_name", "group")
    roles = dict(service.setup.choices.read("oidc_roles", GroupRoles).roles)
    before = roles.pop(group, None)
    details = {"group": group, "before": before or "", "after": role or ""}
    save(service, who, "oidc_roles", GroupRoles(roles=roles | ({group: role} if role else {})), seen, details)
    if before and before != role:
        # A session does not know its groups, so all who have the role from the provider sign in again.
        Accounts(service).sessions.end_from_provider(before)
