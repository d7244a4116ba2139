"""What a command tells people: an HTML report and a summary for the terminal."""
