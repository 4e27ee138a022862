"""Unitree's low-level protocol, without ROS. `g1.py` and `go2.py` hold all that differs between its robots."""
