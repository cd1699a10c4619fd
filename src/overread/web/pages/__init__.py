"""The Collector's view: server-rendered pages, and those that the sign-in routes answer with."""
