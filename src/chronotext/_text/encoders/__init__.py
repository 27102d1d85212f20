"""Pretrained sentence encoders, as one more block of features."""
