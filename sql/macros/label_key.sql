-- A label's key, as Python's `label_key` computed it: `dogbark` for `dog_bark` and `Dog Bark`.
-- The stored labels are an ENUM and their keys a list in the same order, so this is a hash lookup.
CREATE OR REPLACE MACRO label_key(label) AS
coalesce(
    stored.label_keys()[enum_code(TRY_CAST(label AS stored.known_label))::BIGINT + 1],
    stored.unknown_label_key(label)
)
