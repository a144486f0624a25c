"""`demo`, and the invented mail that it runs on."""
