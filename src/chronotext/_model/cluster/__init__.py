"""Training and prediction whose texts stay on a cluster's workers."""
