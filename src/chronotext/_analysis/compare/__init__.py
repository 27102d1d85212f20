"""Methods side by side on one split, by the protocol of Huang and Paul (2019)."""
