"""The durable inbox of events, and who handles and reviews what."""
