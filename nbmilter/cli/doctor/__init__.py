"""`doctor`, and its checks. None of them sends mail or changes a setting."""
