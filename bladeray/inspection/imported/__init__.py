"""Surveys with a model that ultralytics trained, as its predictor would show photos to it."""
