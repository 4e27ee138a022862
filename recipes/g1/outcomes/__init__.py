"""GDSF's outcome model and policy, which choose the controller's command from an outcome."""
