"""The Celery app, the job life cycle and one module per kind of job."""
