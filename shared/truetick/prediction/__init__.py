"""Turns snapshots into frames: blending between them, predicting ahead of them, and smoothing."""
