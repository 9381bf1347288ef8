"""A survey's report as one file that can be sent: a PDF, or a zip of its pages."""
