"""What the patch scorer describes each cell with: edges, or a network. It imports no scorer."""
