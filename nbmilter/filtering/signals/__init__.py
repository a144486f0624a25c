"""What can set the model's score aside, for one recipient or for all."""
