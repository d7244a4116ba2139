"""From text to words, bigrams and weighted terms."""
