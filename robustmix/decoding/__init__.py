"""From the scores of a network to text: tokens, and greedy, beam and n-gram search."""
