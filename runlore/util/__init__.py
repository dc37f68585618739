"""Small helpers that know nothing of incidents: errors, text, time, parsing, Git and redaction."""
