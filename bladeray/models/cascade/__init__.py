"""The networks of a cascade, and how its model folder holds them."""
