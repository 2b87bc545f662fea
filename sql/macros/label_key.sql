-- What `dog_bark`, `Dog bark` and `DogBark` have in common. As in Python: NFKC, then case folding.
CREATE OR REPLACE MACRO label_key(label) AS
regexp_replace(
    CASE
        WHEN regexp_matches(nfc_normalize(label), stored.unusual_letters()) THEN stored.fold(
            nfc_normalize(stored.fold(label, stored.variants(), stored.plain_forms())),
            stored.cased(),
            stored.caseless_forms()
        )
        ELSE lower(nfc_normalize(label))
    END,
    '[\s\v\x1c-\x1f\x85\pZ_]+', '', 'g'
)
