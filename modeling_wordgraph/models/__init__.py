"""A folder for each model, over the interface that they share."""
