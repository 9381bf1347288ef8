"""The endpoint on Ray Serve: a deployment for each model, behind the HTTP front."""
