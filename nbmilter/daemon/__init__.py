"""The daemon's processes: a supervisor, mail workers, and one process for each other job."""
