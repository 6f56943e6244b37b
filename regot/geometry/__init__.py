"""Clouds, poses and the spatial structures that registration stands on."""
