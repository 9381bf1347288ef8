"""What changed between surveys of one farm, and the history of each defect."""
