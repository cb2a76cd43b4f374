"""Text: tokenising, n-grams, stemmed words, passages and pretrained text models."""
