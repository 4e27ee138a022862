"""Training of the scripted G1 model. `pipeline.py` runs the stages, and `config.py` holds their settings."""
