"""Search by column and by words, for text and for queries that give only some columns."""
