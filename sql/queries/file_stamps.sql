-- Each local file's size and modification time at its last check, unless that was by format 1.
SELECT path, bytes, modified_ns
FROM files
SEMI JOIN stored.decodings USING (path)
