"""From findings in photos to physical defects."""
