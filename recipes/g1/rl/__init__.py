"""Reinforcement learning of the controller's two networks."""
