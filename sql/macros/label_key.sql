-- What `dog_bark`, `Dog bark` and `DogBark` have in common.
CREATE OR REPLACE MACRO label_key(label) AS
regexp_replace(replace(lower(upper(nfc_normalize(label))), 'ß', 'ss'), '[\s\pZ_]+', '', 'g')
