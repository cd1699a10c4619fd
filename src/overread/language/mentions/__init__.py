"""The imaging exams that a report names. ``report`` reads a whole one; the rest read a sentence."""
