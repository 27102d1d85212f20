"""Methods side by side on one split, and trained models on the same documents."""
