"""Long recordings: cutting them in pauses, transcribing them, and labelling the pieces from a book."""
