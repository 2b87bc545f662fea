-- The votes that settle a question and the blind sample's size, as `review` last set them.
SELECT votes_needed AS votes, sample_size AS sample FROM review_rules
