"""The networks with which GDSF pursues a utility. They choose a velocity and a height for the actor."""
