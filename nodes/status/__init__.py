"""What a run tells the user: its figures, their wording, and getting that onto the node."""
