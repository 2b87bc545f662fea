-- The background dataset of each latest version made by `mix`, if that dataset still exists.
SELECT mix.dataset, background, background_version, newest.version AS background_latest
FROM stored.mixed_in AS mix
SEMI JOIN (FROM datasets WHERE latest) AS now USING (dataset, version)
JOIN datasets AS newest ON newest.dataset = background AND newest.latest
ORDER BY ALL
