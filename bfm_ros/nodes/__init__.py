"""Which processes run? Each module is a node, but for `main`, which starts one, and `driver`, the drivers' base."""
