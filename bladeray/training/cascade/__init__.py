"""Train the stages of a cascade."""
