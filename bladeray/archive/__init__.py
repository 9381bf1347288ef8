"""Where photos are: stores, zips, and which turbine a file belongs to."""
