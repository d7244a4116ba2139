"""Files as people have them, turned into blocks of pages, streams of text or blocks of counts."""
