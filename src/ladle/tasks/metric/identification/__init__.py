"""Who is this? Subjects, galleries and clusters."""
