"""The SCN paper's comparison of classifiers and features."""
