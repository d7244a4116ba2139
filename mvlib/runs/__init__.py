"""What a run leaves on disk: result folders, models, checkpoints and locks."""
