-- What decoding found in each distinct file, downloaded or local.
--   channels: the file's number of channels
--   damage: what is wrong with a file that could still be read
SELECT DISTINCT ON (sha256)
    sha256,
    -- Nothing that was made from a wrong decoding is found under this id.
    if(was_misread, sha256(sha256), sha256) AS recording,
    duration_s, channels, channel, damage
FROM stored.decodings
WHERE sha256 IS NOT NULL
