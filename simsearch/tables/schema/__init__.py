"""Each column's type and role, and how later data lines up with them."""
