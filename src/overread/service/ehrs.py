"""Whose ids an EHR speaks in. A launch, a CDS Hooks call and the audit must agree on it."""

from overread.settings import Settings


def shares_ids(settings: Settings, server: str) -> bool:
    """Whether an id on this FHIR server names the same person in our store. It is never a guess."""
    listed = settings.smart_issuers if settings.smart_patients == "id" else ()
    ours = {url.removesuffix("/") for url in (settings.fhir_url, *listed) if url}
    return settings.smart_patients != "identifier" and server.removesuffix("/") in ours


def user_reference(settings: Settings, server: str, user: str) -> str:
    """Absolute for another server, whose relative reference would name somebody else in our store."""
    server = server.removesuffix("/")
    user = user.removeprefix(f"{server}/")
    return user if "://" in user or shares_ids(settings, server) else f"{server}/{user}"
