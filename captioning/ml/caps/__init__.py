"""Caps Captioning: a capsule network and a CNN start a GRU, which also learns from outside knowledge."""
