"""Out-of-time predictions to metrics, decision rules, calibration and forecasts."""
