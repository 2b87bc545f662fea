-- How and when each dataset's latest version was made.
SELECT dataset, made_by, created_at
FROM datasets
WHERE latest
