-- What `dog_bark`, `Dog bark` and `DogBark` have in common. The same as Python's `label_key`.
CREATE OR REPLACE MACRO label_key(label) AS
regexp_replace(
    stored.fold_label(regexp_replace(label, stored.invisible(), '', 'g')),
    '[\s\v\x1c-\x1f\x85\pZ_]+', '', 'g'
)
