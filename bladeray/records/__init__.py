"""What a survey keeps in DEST so that it can resume, and report again."""
