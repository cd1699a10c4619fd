"""What Collectors made of unexplained passages, as a site's correction to the learned reader."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, sparse

from overread.language.mentions.cues import passage_features

_PENALTY = 0.5


def fit_passages(labelled: Sequence[tuple[str, bool]]) -> dict[int, float]:
    """A weight for each hashed n-gram, from passages and whether each told of an exam that the patient had.

    With no bias, it says nothing of a passage that shares no wording with these.
    """
    rows = [passage_features(text) for text, _ in labelled]
    columns = {key: at for at, key in enumerate(sorted({key for row in rows for key in row}))}
    if not columns:
        return {}
    cells = [(value, at, columns[key]) for at, row in enumerate(rows) for key, value in row.items()]
    values, row_numbers, column_numbers = zip(*cells, strict=True)
    x = sparse.csr_array((values, (row_numbers, column_numbers)), shape=(len(rows), len(columns)))
    signs = np.array([1.0 if had else -1.0 for _, had in labelled])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (x @ weights)
        errors = -signs * np.exp(-np.logaddexp(0, margins))
        return np.logaddexp(
            0, -margins
        ).sum() + _PENALTY * weights @ weights / 2, x.T @ errors + _PENALTY * weights

    found = optimize.minimize(loss, np.zeros(len(columns)), jac=True, method="L-BFGS-B").x
    return {key: round(float(found[at]), 4) for key, at in columns.items()}
