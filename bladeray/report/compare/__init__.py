"""What changed between surveys of one farm."""
