"""What a model needs to go to the Hub, and to run from there without this package."""
