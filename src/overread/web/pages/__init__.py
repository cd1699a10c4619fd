"""The Collector's view: server-rendered pages, and those that the sign-in routes answer with."""

from overread.web.pages.public import boot_page, error_page, relay_page, signin_page
from overread.web.pages.routes import router

__all__ = ["boot_page", "error_page", "relay_page", "router", "signin_page"]
