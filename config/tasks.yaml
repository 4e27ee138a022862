# Your own named tasks. They add to the model's (see `bfm inspect`), and replace those of the same name.
#
# sneak: walk(vx=0.3) * crouch(height=0.62)
#
# greet:
#   doc: Walk up with one hand raised.
#   parameters: {speed: 0.4, side: [right, left]}
#   reward: walk(vx=speed) * raise_arm(side="{side}")
