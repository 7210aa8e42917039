"""From maps to defects: equations (3) and (4), and the heat map. It imports no training."""
