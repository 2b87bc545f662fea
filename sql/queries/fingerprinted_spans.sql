-- The spans that have been fingerprinted, and so compared with all earlier ones.
SELECT passage FROM stored.fingerprints
