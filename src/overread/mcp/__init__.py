"""The Model Context Protocol: our tools for an outside agent."""
