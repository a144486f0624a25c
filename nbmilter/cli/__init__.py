"""The command line: arguments and output. Each command's module is imported only when it runs."""
