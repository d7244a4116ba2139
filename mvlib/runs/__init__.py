"""Where results live: storage and result folders."""
