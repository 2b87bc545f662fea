-- The votes that settle a question, and the clips sampled per label, as `review` last set them.
--   votes_needed: the votes that settle a question
--   sample_size: the clips in each label's blind sample
SELECT coalesce(max(votes), 3) AS votes_needed, coalesce(max(sample), 30) AS sample_size
FROM stored.review_rules
