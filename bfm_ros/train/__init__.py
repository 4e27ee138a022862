"""Training of a model for any legged robot."""
