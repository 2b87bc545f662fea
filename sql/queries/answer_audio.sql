-- The copies of audio that current answers need.
SELECT DISTINCT audio FROM answers
