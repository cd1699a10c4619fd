"""Reviews with a known unexplained passage, whatever the reader would make of its words."""

from dataclasses import replace

from overread.domain.priors import ORDER_TEXT, Passage, PriorsReview
from overread.priors.review import PriorsReviewer

SENTENCE = "V Lipově se na to prý dívali."
PASSAGE = "lipov-passage"


def leave_unexplained(monkeypatch, **guess):
    """From now on `SENTENCE` is unexplained wherever a report or an order has it."""
    real = PriorsReviewer.review
    guess = {"exam": "CT hrudníku", "modality": "CT", "date": "2025-11", "facility": "T_LIPOV"} | guess

    def review(self, trigger, chart, **options):
        texts = {one.reference: one.text for one in chart.reports} | {ORDER_TEXT: trigger.note}
        found = [
            Passage(id=PASSAGE, report=reference, sentence=SENTENCE, **guess)
            for reference, text in texts.items()
            if SENTENCE in text
        ]

        def marked(result):
            is_review = isinstance(result, PriorsReview)
            return result.model_copy(update={"unexplained": tuple(found[:1])}) if is_review else result

        outcome = real(self, trigger, chart, **options)
        fresh = tuple(one._replace(result=marked(one.result)) for one in outcome.fresh)
        return replace(outcome, review=marked(outcome.review), fresh=fresh)

    monkeypatch.setattr(PriorsReviewer, "review", review)
