"""The multitree: types, routes, nodes, action signatures and the model file."""
