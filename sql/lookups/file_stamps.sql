-- How each local file looked when it was last checked. A check by format 1 does not count.
SELECT path, bytes, modified_ns
FROM files
SEMI JOIN stored.decodings USING (path)
