"""Where photos are: folders, zips and tars, and which turbine a file belongs to."""
