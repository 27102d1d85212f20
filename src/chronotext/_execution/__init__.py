"""Runs independent jobs and compiled loops, and tells how far they are."""
