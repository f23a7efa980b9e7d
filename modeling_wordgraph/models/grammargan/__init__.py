"""GrammarGAN."""
