"""All that is kept about those who call: their tokens, sessions, names, languages, and the cards they got."""

from datetime import timedelta

from overread.service.people import People
from overread.service.runtime import Service
from overread.service.sessions import Sessions
from overread.service.shown_cards import ShownCards
from overread.service.tokens import Tokens


class Accounts:
    def __init__(self, service: Service) -> None:
        self.tokens = Tokens(service.database)
        self.sessions = Sessions(
            service.database, self.tokens, timedelta(hours=service.settings.session_hours)
        )
        self.people = People(service.database)
        self.shown_cards = ShownCards(service.database)
