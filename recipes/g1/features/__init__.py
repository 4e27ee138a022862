"""The successor-feature model, which chooses the controller's command from a task vector."""
