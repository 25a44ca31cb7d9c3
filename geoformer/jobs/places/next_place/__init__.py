"""Where someone goes next, and which trips are alike."""
