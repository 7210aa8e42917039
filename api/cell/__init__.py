"""A cell: the PLC triggers, the cameras shoot, and the verdict is back before the deadline.

`handshake` is the state machine, `cell` joins it to the cameras and the service, and `running`
starts it all from a `cell_file`. It may import `workers`, `models` and `hot_folder`.
"""
