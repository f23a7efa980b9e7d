"""From the files and datasets that users have to sentences with their trees."""
