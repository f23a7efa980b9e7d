"""What goes into `generate` and what comes out, for every model."""
