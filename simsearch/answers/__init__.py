"""From neighbours to a class, tags or a quantity: each rule, its calibration and its measures."""
