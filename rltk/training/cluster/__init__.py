"""Work on Ray: actors for one learner, and sweeps. Ray is imported only when it is used."""
