-- Every job, oldest first, with when it was first submitted and the stages that it has reached.
WITH submitted AS (
    SELECT job, min(started_at) AS asked_at FROM stored.jobs GROUP BY job
),

last_of_each_stage AS (
    SELECT *
    FROM stages
    QUALIFY row_number() OVER (PARTITION BY job, stage, dataset ORDER BY started_at DESC) = 1
),

reached AS (
    SELECT
        job,
        list({name: stage, dataset: dataset, status: status} ORDER BY started_at) AS reached
    FROM last_of_each_stage
    GROUP BY job
)

SELECT jobs.*, asked_at, coalesce(reached, []) AS reached, file_plan.settings AS file_plan
FROM jobs
JOIN submitted USING (job)
LEFT JOIN reached USING (job)
LEFT JOIN stored.file_plans AS file_plan USING (job)
ORDER BY asked_at
