"""Every verb, through the command and through Python, on a usual input and on one ten times as large."""
