-- The key of text that is no stored label, in a DuckDB client that cannot call earmark's Python.
-- It ignores case, spaces and underscores. DuckDB has neither NFKC nor full case folding.
CREATE OR REPLACE MACRO stored.unknown_label_key(label) AS
regexp_replace(lower(nfc_normalize(label)), '[\s\v\x1c-\x1f\x85\pZ_]+', '', 'g')
