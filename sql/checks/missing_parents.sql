-- A dataset was made from a version that is no longer there.
SELECT child.dataset || '@' || child.version AS name, child.parent, child.parent_version
FROM datasets AS child
ANTI JOIN datasets AS source
    ON source.dataset = child.parent AND source.version = child.parent_version
WHERE child.parent IS NOT NULL
