"""Words and running text: the tokenizer and spelling, and the code that learns them from a corpus."""
