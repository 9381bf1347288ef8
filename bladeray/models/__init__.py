"""Networks, and saving and loading them."""
