"""What an operator or a recipient can do, written once for the command line and the page."""
