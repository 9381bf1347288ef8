# Submit from the root of the repository. The package and its starter models are uploaded from
# here; their dependencies must already be on the nodes, since nothing is installed at run time.
working_dir: "."
# Only the package, the entry points, and tables and rules at the root travel.
excludes: ["/*", "!/.", "!/bladeray", "!/jobs", "!/*.csv", "!/*.xlsx", "!/*.toml", "__pycache__"]
env_vars:
  RAY_USAGE_STATS_ENABLED: "0"
  # For a store other than AWS:
  # AWS_ENDPOINT_URL_S3: "https://minio.example.com"
  # For nodes that cannot reach the model hub:
  # BLADERAY_BACKBONES: "/models/backbones"
