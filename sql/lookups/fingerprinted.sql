-- The passages that have been fingerprinted, and so compared with all that came before them.
SELECT passage FROM stored.fingerprints
