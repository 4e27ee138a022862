"""Offline measurements: speed beside its baselines, and every inference method beside the others."""
