"""What a command leaves on disk: result folders, checkpoints and locks."""
