"""One class, several classes or numbers for each chip."""
