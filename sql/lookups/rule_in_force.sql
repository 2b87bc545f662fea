-- What `review` asks of its raters.
SELECT votes_needed AS votes, sample_size AS sample FROM review_rules
