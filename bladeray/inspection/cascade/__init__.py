"""The cascade: see the whole frame, propose regions on the blade, and name the best few."""
