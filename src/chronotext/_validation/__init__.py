"""Folds by date, scores, the decision rule, calibration and the forecast."""
