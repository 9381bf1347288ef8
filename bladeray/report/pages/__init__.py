"""The HTML pages. Each is one file that opens from a folder and asks for nothing else."""
