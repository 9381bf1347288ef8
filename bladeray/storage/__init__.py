"""A folder or a bucket, behind one interface."""
