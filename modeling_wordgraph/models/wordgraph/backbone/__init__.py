"""WordGraph on a frozen language model, which reads the words so far while a small network grows their tree."""
