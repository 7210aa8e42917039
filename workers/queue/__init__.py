"""The job life cycle: Celery, leases, the sweeper and fan-in. Start at `job_queue`.

It is handed a table of `Kinds`, and imports no kind of job. Of the store, it uses only the jobs.
"""
