"""Runs the pretrained models."""
