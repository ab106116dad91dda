"""Statistics as pure functions of arrays. Nothing here knows about Docs, models or promises.

- Measuring predictions: `entropy`, `metrics`, `paired`, `learning_curve`.
- Calibrating scores: `calibrators`, `score_curve`, `score_scales`.
- Setting thresholds with a guarantee: `conformal`, `guarantees`, `power`, `rates`.
- Detecting change over time: `betting`, `change`, `drift`.
- Entity tags: `biluo`, `iob`.
- Distances between texts: `neighbours`, `selection`.
"""
