"""The whole-body controller: sensors and a command in, joint targets out. Training and the export share it."""
