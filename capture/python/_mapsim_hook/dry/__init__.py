"""What a dry run adds to the observer: when to stop, the job's other ranks, and weights that cost nothing."""
