"""From per-photo records to tables and pages."""
