-- A label after NFKC and then case folding, as in Python.
CREATE OR REPLACE MACRO stored.fold_label(label) AS
CASE
    WHEN regexp_matches(nfc_normalize(label), stored.unusual_letters()) THEN stored.fold(
        nfc_normalize(stored.fold(label, stored.variants(), stored.plain_forms())),
        stored.cased(),
        stored.caseless_forms()
    )
    ELSE lower(nfc_normalize(label))
END
