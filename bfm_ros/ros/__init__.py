"""How does the package speak ROS?"""
