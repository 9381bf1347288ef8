"""The papers' experiments: sweeps, the comparison of classifiers, heat maps and model size."""
