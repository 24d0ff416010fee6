"""Records a spec's draws once, as a tape that compiled code plays for each sample."""
