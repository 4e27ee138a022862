"""How does a launch file run without `ros2 launch`?"""
