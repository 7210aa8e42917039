"""The rows behind the queue: jobs, their changes of state, and live workers.

It may import `tables` and `database`, and knows no kind of job.
"""
